/** What pairs an answer with its call. Negative numbers are taken. */
export type CallKey = number | string;

const SLOTS = 256;

/**
 * Calls by key. Counting keys mostly land in a small array, because a busy `Map` leaves a chain of
 * outgrown tables that keeps finished calls, and their bodies, alive until a full collection.
 */
export class CallTable<Call extends { readonly key: CallKey }> {
  size = 0;
  #slots: (Call | undefined)[] | undefined;
  readonly #others = new Map<CallKey, Call>();

  get(key: CallKey): Call | undefined {
    const call = this.#slots?.[slotOf(key)];
    return call?.key === key ? call : this.#others.get(key);
  }

  add(call: Call): void {
    const slots = this.#slots ??= new Array(SLOTS).fill(undefined);
    if (slots[slotOf(call.key)] === undefined) slots[slotOf(call.key)] = call;
    else this.#others.set(call.key, call);
    this.size++;
  }

  delete(call: Call): void {
    if (this.#slots![slotOf(call.key)] === call) this.#slots![slotOf(call.key)] = undefined;
    else this.#others.delete(call.key);
    this.size--;
  }

  /** A snapshot. */
  all(): Call[] {
    return [...this.#slots?.filter((call) => call !== undefined) ?? [], ...this.#others.values()];
  }
}

function slotOf(key: CallKey): number {
  return typeof key === "number" ? key & (SLOTS - 1) : 0;
}

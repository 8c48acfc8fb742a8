import { timeoutError } from "../errors.ts";
import { type ByteSource, closeSource } from "../payload.ts";
import { Alarm, type WaitOptions } from "../waiting.ts";
import { type CallKey, CallTable } from "./call_table.ts";
import { Budget, type Limit, MAX_WASTED_BYTES } from "./limits.ts";
import type { Outbox, Outgoing } from "./outbox.ts";
import { type Place, Queue } from "./queue.ts";

/** A message of ours that someone waits on. */
export interface Request<Out> {
  /** Without a key no answer is expected, and the call ends when it is written. */
  readonly key: CallKey | undefined;
  readonly message: Out;
  readonly size: number;
  readonly source?: ByteSource;
  /** Passes a full window. For a few small messages, such as one that cancels earlier ones. */
  readonly isUrgent?: boolean;
  /** Called when it is certain to be sent, in the order of sending. */
  readonly onSend?: () => void;
}

/** What the calls tell their connection. */
interface CallEvents {
  settled(): void;
  /** How many of the peer's requests are being handled. */
  handlerCount(): number;
  /** A call has ended while its raw body was going out, which only closing can stop. */
  cutShort(reason: unknown): void;
}

class Call<Out> implements Outgoing<Out> {
  readonly message: Out;
  readonly size: number;
  readonly source: ByteSource | undefined;
  readonly onSend: (() => void) | undefined;
  readonly isOneWay: boolean;
  stage: "waiting" | "outbox" | "gone" = "waiting";
  place: Place<Call<Out>> | undefined;
  isSettled = false;
  isExtra = false;
  deadline = Infinity;
  resolve!: (value: never) => void;
  reject!: (reason: unknown) => void;

  constructor(
    readonly calls: Calls<Out>,
    readonly key: CallKey,
    request: Request<Out>,
    readonly timeoutMs: number | undefined,
    readonly signal: AbortSignal | undefined,
  ) {
    this.message = request.message;
    this.size = request.size;
    this.source = request.source;
    this.onSend = request.onSend;
    this.isOneWay = request.key === undefined;
  }

  begin(): boolean {
    if (!this.isSettled) this.onSend?.();
    return !this.isSettled;
  }

  finish(written: boolean): void {
    this.calls.leftOutbox(this, written);
  }
}

/**
 * Our pending calls: their window, their deadlines and their signals. There is one timer for all
 * of them, and one listener for each distinct signal.
 */
export class Calls<Out> {
  /** The memory of those that wait for room in the window. */
  waitingBytes = 0;

  readonly #peer: string;
  readonly #outbox: Outbox<Out>;
  readonly #events: CallEvents;
  readonly #pending = new CallTable<Call<Out>>();
  readonly #waiting = new Queue<Call<Out>>();
  readonly #window: Budget;
  readonly #bySignal = new Map<AbortSignal, Set<Call<Out>>>();
  readonly #alarm = new Alarm(() => this.#expire());
  readonly #untimed: Call<Out>[] = [];
  #oneWayCount = 0;
  #oneWayKey = 0;
  #extraCount = 0;

  constructor(peer: string, outbox: Outbox<Out>, window: Limit, events: CallEvents) {
    this.#window = new Budget(window);
    this.#peer = peer;
    this.#outbox = outbox;
    this.#events = events;
  }

  get size(): number {
    return this.#pending.size;
  }

  /** How many expect an answer. */
  get unanswered(): number {
    return this.#pending.size - this.#oneWayCount;
  }

  has(key: CallKey): boolean {
    return this.#pending.get(key) !== undefined;
  }

  start<T>(request: Request<Out>, { signal, timeoutMs }: WaitOptions): Promise<T> {
    const call = new Call(this, request.key ?? --this.#oneWayKey, request, timeoutMs, signal);
    const promise = new Promise<T>((resolve, reject) => {
      call.resolve = resolve;
      call.reject = reject;
    });
    this.#pending.add(call);
    if (call.isOneWay) this.#oneWayCount++;
    if (timeoutMs && this.#untimed.push(call) === 1) Promise.resolve().then(this.#startClocks);
    if (signal) this.#listen(signal, call);

    if ((this.#waiting.isEmpty && !this.#window.isSpent) || request.isUrgent) this.#admit(call);
    else if (!call.isOneWay && this.#extraCount < this.#events.handlerCount()) {
      // It may be a handler's call back, which must not wait behind calls that wait for it.
      call.isExtra = true;
      this.#extraCount++;
      this.#admit(call);
    } else {
      call.place = this.#waiting.push(call);
      this.waitingBytes += call.size;
      this.#outbox.onHeavy?.();
    }
    return promise;
  }

  /** An answer that matches no call is dropped, as in Spark. */
  resolve(key: CallKey, value: unknown): void {
    const call = this.#pending.get(key);
    if (call === undefined || call.isOneWay) return;
    call.resolve(value as never);
    this.#settle(call);
  }

  reject(key: CallKey, reason: unknown): void {
    const call = this.#pending.get(key);
    if (call !== undefined && !call.isOneWay) this.#fail(call, reason, MAX_WASTED_BYTES);
  }

  /** Fails the calls that expect an answer, and with `all` the one-way messages too. */
  rejectAll(reason: unknown, all: boolean): void {
    for (const call of this.#pending.all()) {
      if (all || !call.isOneWay) this.#fail(call, reason, 0);
    }
    if (all) this.#alarm.clear();
  }

  leftOutbox(call: Call<Out>, written: boolean): void {
    call.stage = "gone";
    if (call.isSettled) this.#release(call);
    else if (call.isOneWay && written) {
      call.resolve(undefined as never);
      this.#settle(call);
    }
  }

  #admit(call: Call<Out>): void {
    if (call.place) this.waitingBytes -= call.size;
    call.stage = "outbox";
    this.#window.take(call.size);
    this.#outbox.push(call);
  }

  /** A call keeps its place until it has both settled and left the outbox. */
  #release(call: Call<Out>): void {
    this.#window.release(call.size);
    if (call.isExtra) this.#extraCount--;
    while (!this.#waiting.isEmpty && !this.#window.isSpent) this.#admit(this.#waiting.shift()!);
  }

  #fail(call: Call<Out>, reason: unknown, wastedBytes: number): void {
    if (call.isSettled) return; // Failing an earlier one has closed the connection.
    call.reject(reason);
    this.#settle(call);
    if (this.#outbox.bytesOwedFor(call) > wastedBytes) this.#events.cutShort(reason);
  }

  #settle(call: Call<Out>): void {
    call.isSettled = true;
    this.#pending.delete(call);
    if (call.isOneWay) this.#oneWayCount--;
    if (call.signal) this.#unlisten(call.signal, call);
    if (call.stage === "gone") this.#release(call);
    else if (call.stage === "waiting") {
      this.#waiting.remove(call.place!);
      this.waitingBytes -= call.size;
      if (call.source) closeSource(call.source);
    }
    this.#events.settled();
  }

  /** Reading the clock is a tenth of a small call, so the calls of one tick share a reading. */
  readonly #startClocks = (): void => {
    const now = performance.now();
    for (const call of this.#untimed.splice(0)) {
      if (!call.isSettled) this.#alarm.ringBy(call.deadline = now + call.timeoutMs!);
    }
  };

  #expire(): void {
    const now = performance.now();
    let next = Infinity;
    for (const call of this.#pending.all()) {
      if (call.deadline > now) next = Math.min(next, call.deadline);
      else {
        const unsent = call.stage === "waiting" ? ", unsent behind too many others," : "";
        this.#fail(call, timeoutError(`A call to ${this.#peer}${unsent}`, call.timeoutMs!), 0);
      }
    }
    if (this.#pending.size > 0) this.#alarm.ringBy(next);
  }

  #listen(signal: AbortSignal, call: Call<Out>): void {
    const calls = this.#bySignal.get(signal);
    if (calls) return void calls.add(call);
    this.#bySignal.set(signal, new Set([call]));
    signal.addEventListener("abort", this.#onAbort);
  }

  #unlisten(signal: AbortSignal, call: Call<Out>): void {
    const calls = this.#bySignal.get(signal)!;
    calls.delete(call);
    if (calls.size > 0) return;
    this.#bySignal.delete(signal);
    signal.removeEventListener("abort", this.#onAbort);
  }

  readonly #onAbort = (event: Event): void => {
    const signal = event.target as AbortSignal;
    for (const call of this.#bySignal.get(signal)!) this.#fail(call, signal.reason, 0);
  };
}

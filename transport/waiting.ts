import { timeoutError } from "./errors.ts";

/** Options of every call that waits. */
export interface WaitOptions {
  /** Stops the wait, which rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Stops the wait after this long, with a `TimeoutError`. 0 is no limit. */
  timeoutMs?: number;
}

/** A value, now or later. */
export type Awaitable<T> = T | PromiseLike<T>;

/** `setTimeout` fires at once when given more. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export function ignore(): void {}

export function isThenable<T>(value: Awaitable<T>): value is PromiseLike<T> {
  return !(value instanceof Uint8Array) && typeof (value as PromiseLike<T>)?.then === "function";
}

/** Throws for options that rule out waiting at all. */
export function checkWaitOptions({ signal, timeoutMs }: WaitOptions): void {
  signal?.throwIfAborted();
  if (timeoutMs !== undefined && !(typeof timeoutMs === "number" && timeoutMs >= 0)) {
    throw new RangeError(`Cannot wait for ${timeoutMs} ms: expected a number, 0 or more`);
  }
}

/** One timer for many deadlines: it rings at the earliest, on the `performance.now()` clock. */
export class Alarm {
  readonly #ring: () => void;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #due = Infinity;

  constructor(ring: () => void) {
    this.#ring = ring;
  }

  ringBy(due: number): void {
    if (due >= this.#due) return;
    this.clear();
    this.#due = due;
    this.#timer = setTimeout(() => {
      this.#due = Infinity;
      if (performance.now() < due) this.ringBy(due);
      else this.#ring();
    }, Math.min(Math.max(0, Math.ceil(due - performance.now())), MAX_TIMER_MS));
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.#due = Infinity;
  }
}

/**
 * Runs `task` with one signal that stands for both options, and rejects as soon as it aborts.
 * For dials and handshakes: it costs too much to use on each call.
 */
export async function within<T>(
  action: string,
  options: WaitOptions,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  checkWaitOptions(options);
  const { signal, timeoutMs } = options;
  const controller = new AbortController();
  const aborted = Promise.withResolvers<never>();
  const abort = (reason: unknown) => {
    aborted.reject(reason);
    controller.abort(reason);
  };
  const forward = () => abort(signal!.reason);
  const alarm = new Alarm(() => abort(timeoutError(action, timeoutMs!)));
  signal?.addEventListener("abort", forward);
  if (timeoutMs) alarm.ringBy(performance.now() + timeoutMs);
  try {
    return await Promise.race([aborted.promise, task(controller.signal)]);
  } finally {
    alarm.clear();
    signal?.removeEventListener("abort", forward);
  }
}

export function delay(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Resolves at `due` on the `performance.now()` clock, or rejects as soon as `signal` aborts. */
export async function sleepUntil(due: number, signal: AbortSignal): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const alarm = new Alarm(resolve);
  alarm.ringBy(due);
  await within("Sleeping", { signal }, () => promise).finally(() => alarm.clear());
}

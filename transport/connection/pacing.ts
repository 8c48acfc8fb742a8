// A socket that always has data never makes its reader wait, so the read loop has to give way.

import { Alarm } from "../waiting.ts";

/** How many messages are handled before their replies get a chance to leave. */
export const STRIDE = 24;

/** The microtasks that a reply takes to reach the socket, through a cipher too. */
const TICKS_TO_WRITE = 22;

/**
 * The peer can then work on those replies while we go on, and the replies of async handlers count
 * against the limits before many more have started.
 */
export async function letRepliesOut(): Promise<void> {
  for (let tick = 0; tick < TICKS_TO_WRITE; tick++) await undefined;
}

const WORK_BETWEEN_CHECKS = 512;
const WORK_PER_BATCH = 16;
const TURN_MS = 10;

/** Notices when the event loop has not had a turn for a while, from a timer that fails to fire. */
export class Turn {
  readonly #alarm = new Alarm(() => this.#pass());
  #work = 0;
  #due = Infinity;
  #resume: (() => void) | undefined;

  isOverdue(messageCount: number): boolean {
    if ((this.#work += WORK_PER_BATCH + messageCount) < WORK_BETWEEN_CHECKS) return false;
    this.#work = 0;
    const now = performance.now();
    if (this.#due === Infinity) this.#alarm.ringBy(this.#due = now + TURN_MS);
    return now > this.#due + TURN_MS;
  }

  next(): Promise<void> {
    return new Promise((resolve) => this.#resume = resolve);
  }

  end(): void {
    this.#alarm.clear();
    this.#pass();
    this.#work = -Infinity;
  }

  #pass(): void {
    this.#due = Infinity;
    this.#resume?.();
  }
}

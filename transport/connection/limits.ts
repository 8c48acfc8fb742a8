const MIB = 1024 * 1024;

/** How many messages, and how many bytes of them, may be held at one stage. */
export interface Limit {
  readonly count: number;
  readonly bytes: number;
  /** So many fit whatever their size, so that one huge message does not block the rest. */
  readonly minCount: number;
}

// The window is smaller than what a peer runs and queues, so one Flintwire never refuses another.

/** Our calls that are sent and unanswered. Further ones wait their turn. */
export const WINDOW: Limit = { count: 1024, bytes: 16 * MIB, minCount: 4 };
/** The peer's requests that handlers are working on. */
export const RUNNING: Limit = { count: 2048, bytes: 32 * MIB, minCount: 8 };
/** Our replies that the peer has not taken. */
export const UNSENT: Limit = { count: 8192, bytes: 8 * MIB, minCount: 1 };
/** The peer's requests that wait because one of the two above is reached. */
export const BACKLOG: Limit = { count: 65_536, bytes: 32 * MIB, minCount: 8 };
/** With this many unsent replies, most of them refusals, the peer is cut off. */
export const MAX_UNSENT_COUNT = 65_536;
/** How much of a raw body is read ahead of its consumer. */
export const BODY_BUFFER_BYTES = MIB;
/** An unwanted raw body up to this size is let through, to save its connection. */
export const MAX_WASTED_BYTES = MIB;

/** Counts what is held against a limit. */
export class Budget {
  count = 0;
  bytes = 0;

  constructor(readonly limit: Limit) {}

  get isSpent(): boolean {
    const { count, bytes, minCount } = this.limit;
    return this.count >= count || (this.bytes >= bytes && this.count >= minCount);
  }

  take(bytes: number): void {
    this.count++;
    this.bytes += bytes;
  }

  release(bytes: number): void {
    this.count--;
    this.bytes -= bytes;
  }
}

const MIB = 1024 * 1024;

/** How many messages, and how many bytes of them, may be held at one stage. */
export interface Limit {
  readonly count: number;
  readonly bytes: number;
  /** So many fit whatever their size, so that one huge message does not block the rest. */
  readonly minCount: number;
}

/** The window is smaller than what a peer runs and queues, so one Flintwire never refuses another. */
export interface Limits {
  /** Our calls that are sent and unanswered. Further ones wait their turn. */
  readonly window: Limit;
  /** The peer's requests that handlers are working on. */
  readonly running: Limit;
  /** The peer's requests that wait because too many are running, or too many replies are unsent. */
  readonly backlog: Limit;
}

/** For the transport's own calls, which are short. */
export const TIGHT: Limits = {
  window: { count: 1024, bytes: 16 * MIB, minCount: 4 },
  running: { count: 2048, bytes: 32 * MIB, minCount: 8 },
  backlog: { count: 65_536, bytes: 32 * MIB, minCount: 8 },
};

/** For endpoints and jobs, whose calls may last for hours. */
export const ROOMY: Limits = {
  window: { count: 16_384, bytes: 64 * MIB, minCount: 16 },
  running: { count: 32_768, bytes: 128 * MIB, minCount: 32 },
  backlog: { count: 65_536, bytes: 128 * MIB, minCount: 32 },
};

/** Our replies that the peer has not taken. */
export const UNSENT: Limit = { count: 8192, bytes: 8 * MIB, minCount: 1 };
/** With this many unsent replies, most of them refusals, the peer is cut off. */
export const MAX_UNSENT_COUNT = 65_536;
/** How much of a raw body is read ahead of its consumer. */
export const BODY_BUFFER_BYTES = MIB;
/** An unwanted raw body up to this size is let through, to save its connection. */
export const MAX_WASTED_BYTES = MIB;

/** A connection that holds no more than this is left out of a server's total. */
export const LIGHT_BYTES = MIB / 4;

/** Counts what is held against a limit. */
export class Budget {
  count = 0;
  bytes = 0;

  constructor(public limit: Limit) {}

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

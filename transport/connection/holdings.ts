// Each connection's limits bound what one peer can make a server hold. These bound the sum: the
// frames that are still arriving, and the messages that peers have not taken.

import { Alarm } from "../waiting.ts";
import type { Connection } from "./connection.ts";
import { LIGHT_BYTES, type Limit, UNSENT } from "./limits.ts";

const MIB = 1024 * 1024;
const MAX_HELD_BYTES = 512 * MIB;

/** A frame up to this size never waits. */
const SMALL_FRAME_BYTES = MIB;

/** Stands in for the usual limit while memory is short. */
const FEW_UNSENT: Limit = { ...UNSENT, bytes: LIGHT_BYTES };

/** Time is counted in ticks, so that a pause of our own is not taken for the peer's. */
const TICK_MS = 100;
const TICKS_TO_STALL = 30;

/** What a server watches of a connection. */
export type Watched = Pick<
  Connection<unknown, unknown>,
  "parts" | "calls" | "closed" | "isClosed" | "isPaused" | "fault"
>;

/** Notices when one direction moves less than `LIGHT_BYTES` in `TICKS_TO_STALL`. */
class Pace {
  #moved = 0;
  #ticks = 0;

  isStalled(moved: number, isDue: boolean): boolean {
    if (isDue && moved < this.#moved + LIGHT_BYTES) return ++this.#ticks >= TICKS_TO_STALL;
    this.#moved = moved;
    this.#ticks = 0;
    return false;
  }
}

/** A connection that holds more than `LIGHT_BYTES`. */
interface Holder {
  readonly connection: Watched;
  readonly input: Pace;
  readonly output: Pace;
  bytes: number;
  /** Set while its frame waits for memory. */
  resume?: () => void;
}

/**
 * What the accepted connections hold. While that is too much, large frames arrive one at a time,
 * fewer replies are made ahead, and peers that have stalled are dropped. Peers that are only many
 * are slowed down, and lose nothing.
 */
export class Holdings {
  readonly #maxBytes: number;
  readonly #tickMs: number;
  readonly #holders = new Map<Watched, Holder>();
  readonly #alarm = new Alarm(() => this.#tick());
  #waiting: Holder[] = [];
  /** The one whose large frame may go on, so that some frame always ends. */
  #leader: Holder | undefined;
  #isOldestsTurn = false;
  /** No less than what is held: a connection tells when it takes more, not when it lets go. */
  #bytes = 0;
  #isShort = false;

  constructor(maxBytes: number = MAX_HELD_BYTES, tickMs: number = TICK_MS) {
    this.#maxBytes = maxBytes;
    this.#tickMs = tickMs;
  }

  watch(connection: Watched): void {
    const { pipeline, outbox } = connection.parts;
    outbox.onHeavy = () => void this.#note(connection);
    pipeline.onHeavy = () => this.#beforeDecoding(this.#note(connection));
    connection.closed.then(() => {
      const holder = this.#holders.get(connection);
      if (holder) this.#forget(holder);
      if (this.#holders.size === 0) this.#relax();
    });
  }

  #note(connection: Watched): Holder {
    const holder = this.#holders.get(connection) ??
      { connection, input: new Pace(), output: new Pace(), bytes: 0 };
    if (connection.isClosed) return holder;
    this.#holders.set(connection, holder);
    this.#weigh(holder);
    if (!this.#isShort && this.#bytes > this.#maxBytes) {
      this.#recount();
      this.#isShort = this.#isNearlyFull;
      if (this.#isShort) this.#alarm.ringBy(performance.now() + this.#tickMs);
    }
    if (this.#isShort) connection.parts.inbox.unsent.limit = FEW_UNSENT;
    return holder;
  }

  #beforeDecoding(holder: Holder): Promise<void> | void {
    const { unframedBytes } = holder.connection.parts.pipeline;
    if (unframedBytes === 0 && holder === this.#leader) this.#passLead();
    if (!this.#isShort || holder.connection.isClosed) return;
    if (unframedBytes <= SMALL_FRAME_BYTES || holder === this.#leader) return;
    this.#waiting.push(holder);
    return new Promise((resume) => holder.resume = resume);
  }

  /** The oldest and the newest take turns, so that neither waits for all of a crowd. */
  #passLead(): void {
    const waitingBytes = this.#waiting.reduce((sum, { connection }) => {
      return sum + connection.parts.pipeline.unframedBytes;
    }, 0);
    this.#leader = undefined;
    // More frames would only add to replies that are too many by themselves.
    if (this.#bytes - waitingBytes > this.#maxBytes) return;
    this.#isOldestsTurn = !this.#isOldestsTurn;
    this.#leader = this.#isOldestsTurn ? this.#waiting.shift() : this.#waiting.pop();
    if (this.#leader) letGoOn(this.#leader);
  }

  #tick(): void {
    this.#recount();
    const stalled = [...this.#holders.values()].filter(isStalled).sort((a, b) => b.bytes - a.bytes);
    for (const holder of stalled) {
      if (!this.#isNearlyFull) break;
      this.#forget(holder);
      holder.connection.fault(
        new Error(`the peer has stalled on ${holder.bytes} bytes while memory is short`),
      );
    }
    if (!this.#isNearlyFull) return this.#relax();
    if (!this.#leader || this.#leader.connection.isPaused) this.#passLead();
    this.#alarm.ringBy(performance.now() + this.#tickMs);
  }

  #relax(): void {
    this.#isShort = false;
    this.#alarm.clear();
    this.#leader = undefined;
    this.#waiting.splice(0).forEach(letGoOn);
    for (const { parts } of this.#holders.keys()) parts.inbox.unsent.limit = UNSENT;
  }

  /** The margin keeps recounts rare. */
  get #isNearlyFull(): boolean {
    return this.#bytes > this.#maxBytes * 7 / 8;
  }

  #recount(): void {
    for (const holder of this.#holders.values()) {
      if (this.#weigh(holder) <= LIGHT_BYTES) this.#forget(holder);
    }
  }

  #weigh(holder: Holder): number {
    const { pipeline, outbox, inbox } = holder.connection.parts;
    // Calls that wait only for answers are no fault of a peer that reads.
    const unsent = outbox.bytes && outbox.bytes + holder.connection.calls.waitingBytes;
    const bytes = pipeline.unframedBytes + unsent + inbox.bytesBehindReplies;
    this.#bytes += bytes - holder.bytes;
    return holder.bytes = bytes;
  }

  #forget(holder: Holder): void {
    this.#holders.delete(holder.connection);
    this.#bytes -= holder.bytes;
    holder.connection.parts.inbox.unsent.limit = UNSENT;
    if (holder === this.#leader) this.#leader = undefined;
    if (holder.resume) this.#waiting = this.#waiting.filter((other) => other !== holder);
    letGoOn(holder);
  }
}

function letGoOn(holder: Holder): void {
  holder.resume?.();
  holder.resume = undefined;
}

/** A peer that we have stopped reading from is not to blame for sending nothing. */
function isStalled({ connection, input, output, resume }: Holder): boolean {
  const { pipeline, outbox } = connection.parts;
  const isRead = pipeline.unframedBytes > 0 && !resume && !connection.isPaused;
  const stopsSending = input.isStalled(pipeline.bytesRead, isRead);
  return output.isStalled(pipeline.bytesWritten, outbox.bytes > 0) || stopsSending;
}

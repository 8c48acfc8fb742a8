import type { KryoObject, KryoValue } from "../../protocol/job/kryo.ts";
import { decodeValue } from "../../protocol/value/decode.ts";
import { Counters } from "../counters.ts";
import type { JobRpc } from "../job_rpc.ts";

/** How a job ended. The error is the text of a `JobResult`. */
export type Outcome = { readonly result: KryoValue } | { readonly error: string };

/** A client that leaves this many events unanswered is cut off. */
const MAX_UNANSWERED_EVENTS = 250_000;

/** About what one recorded event takes. */
const EVENT_BYTES = 512;

/** One job, as the driver knows it: its events so far, and the clients that hold its id. */
export class DriverJob {
  readonly counters: Counters = new Counters();
  /** Takes it off the pool, or out of the queue. */
  abandon: (() => void) | undefined;
  isOver = false;
  /** Who submitted it, encoded, if `authenticate` has said. */
  identity: Uint8Array | null = null;
  /** Whether its result goes out as a reply, and not as an event. */
  isSync = false;

  readonly #onOver: (outcome: Outcome) => void;
  readonly #events: KryoObject[] = [];
  readonly #clients = new Set<JobRpc>();

  constructor(readonly id: string, onOver: (outcome: Outcome) => void) {
    this.#onOver = onOver;
  }

  get eventBytes(): number {
    return this.#events.length * EVENT_BYTES;
  }

  /** Sends a client the events so far, and those to come. */
  subscribe(client: JobRpc): void {
    if (this.#clients.has(client)) return;
    for (const event of this.#events) client.notify(event);
    // A job that outlives many clients must not keep them.
    for (const other of this.#clients) if (!other.isActive) this.#clients.delete(other);
    if (!this.isOver) this.#clients.add(client);
  }

  unsubscribe(client: JobRpc): void {
    this.#clients.delete(client);
  }

  emit(event: KryoObject): void {
    this.#events.push(event);
    for (const client of this.#clients) {
      if (client.pendingCalls < MAX_UNANSWERED_EVENTS) client.notify(event);
      else client.destroy(new Error("the client does not take its events"));
    }
  }

  /** Adds what a unit has counted. Passing a limit fails the job. */
  count(encoded: Uint8Array | null | undefined): void {
    try {
      const entries = encoded ? decodeValue(encoded) as [string, string, bigint][] : [];
      for (const entry of entries) this.counters.increment(...entry);
    } catch (error) {
      this.end({ error: `${error}` });
    }
  }

  /** Only the first outcome counts. */
  end(outcome: Outcome): void {
    if (this.isOver) return;
    this.isOver = true;
    this.abandon?.();
    this.abandon = undefined;
    this.#onOver(outcome);
    this.#clients.clear();
  }
}

import { BACKLOG, Budget, RUNNING, UNSENT } from "./limits.ts";
import { type Place, Queue } from "./queue.ts";

/** Answers the peer's requests. */
export interface Responder<Request> {
  /** Gives a promise, which must not reject, if the request is not finished yet. */
  serve(request: Request): Promise<void> | void;
  /** Tells the peer that the request will not be served. Throwing closes the connection. */
  refuse(request: Request, reason: string): void;
}

interface Queued<Request = unknown> {
  readonly responder: Responder<Request>;
  readonly request: Request;
  readonly size: number;
}

/** What the inbox tells its connection. */
export interface InboxEvents {
  /** Brackets the synchronous part of a handler. */
  serving(isServing: boolean): void;
  finished(): void;
}

/** Decides when the peer's requests run, so that neither they nor their replies pile up. */
export class Inbox {
  /** The replies in the outbox. Call {@linkcode resume} after releasing some. */
  readonly unsent: Budget = new Budget(UNSENT);

  readonly #events: InboxEvents;
  readonly #running = new Budget(RUNNING);
  readonly #backlog = new Queue<Queued>();
  readonly #queued = new Budget(BACKLOG);
  /** A request whose raw body holds up the input. There is at most one: the latest. */
  #blocking: Place<Queued> | undefined;

  constructor(events: InboxEvents) {
    this.#events = events;
  }

  get hasBacklog(): boolean {
    return this.#queued.count > 0;
  }

  get isBusy(): boolean {
    return this.#running.count > 0 || this.hasBacklog;
  }

  accept<R>(responder: Responder<R>, request: R, size: number, hasBody: boolean): void {
    if (!this.hasBacklog && this.#hasRoom) return this.#run(responder, request, size);
    if (this.#queued.isSpent) return responder.refuse(request, "too many requests are waiting");
    const place = this.#backlog.push({ responder, request, size });
    this.#queued.take(size);
    if (!hasBody) return;
    this.#blocking = place;
    this.resume();
  }

  resume(): void {
    while (this.hasBacklog && this.#hasRoom) this.#runQueued(this.#backlog.shift()!);
    // The peer may not read our replies until we have taken its body, so this cannot wait for them.
    if (this.#blocking?.item && !this.#running.isSpent) {
      this.#runQueued(this.#backlog.remove(this.#blocking));
    }
  }

  /** Forgets the requests that have not started. */
  clear(): void {
    while (this.hasBacklog) this.#queued.release(this.#backlog.shift()!.size);
  }

  get #hasRoom(): boolean {
    return !this.unsent.isSpent && !this.#running.isSpent;
  }

  #runQueued(queued: Queued): void {
    this.#queued.release(queued.size);
    this.#run(queued.responder, queued.request, queued.size);
  }

  #run<R>(responder: Responder<R>, request: R, size: number): void {
    this.#running.take(size);
    this.#events.serving(true);
    const unfinished = responder.serve(request);
    this.#events.serving(false);
    if (unfinished === undefined) return this.#running.release(size);
    unfinished.then(() => {
      this.#running.release(size);
      this.resume();
      this.#events.finished();
    });
  }
}

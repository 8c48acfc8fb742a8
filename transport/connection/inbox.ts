import { Budget, type Limits, UNSENT } from "./limits.ts";
import { type Place, Queue } from "./queue.ts";

/** Answers the peer's requests. */
export interface Responder<Request> {
  /** Gives a promise, which must not reject, if the request is not finished yet. */
  serve(request: Request): Promise<void> | void;
  /** Tells the peer that the request will not be served, or gives false if it cannot be told. */
  refuse(request: Request, reason: string): boolean;
}

interface Queued<Request = unknown> {
  readonly responder: Responder<Request>;
  readonly request: Request;
  readonly size: number;
}

/** Decides when the peer's requests run, so that neither they nor their replies pile up. */
export class Inbox {
  /** The replies in the outbox. Call {@linkcode resume} after releasing some. */
  readonly unsent: Budget = new Budget(UNSENT);

  readonly #onFinished: () => void;
  readonly #running: Budget;
  readonly #backlog = new Queue<Queued>();
  readonly #queued: Budget;
  /** A request whose raw body holds up the input. There is at most one: the latest. */
  #blocking: Place<Queued> | undefined;
  #isOverfull = false;

  constructor({ running, backlog }: Limits, onFinished: () => void) {
    this.#running = new Budget(running);
    this.#queued = new Budget(backlog);
    this.#onFinished = onFinished;
  }

  get hasBacklog(): boolean {
    return this.#queued.count > 0;
  }

  /** Whether it holds more than its limit, because a request could not be refused. */
  get isOverfull(): boolean {
    return this.#isOverfull &&= this.#queued.isSpent;
  }

  /** What waits only because the peer has not taken its replies. */
  get bytesBehindReplies(): number {
    return this.unsent.isSpent ? this.#queued.bytes : 0;
  }

  get handlerCount(): number {
    return this.#running.count;
  }

  get isBusy(): boolean {
    return this.#running.count > 0 || this.hasBacklog;
  }

  accept<R>(responder: Responder<R>, request: R, size: number, hasBody: boolean): void {
    if (!this.hasBacklog && this.#hasRoom) return this.#run(responder, request, size);
    const isFull = this.#queued.isSpent;
    if (isFull && responder.refuse(request, "too many requests are waiting")) return;
    this.#isOverfull = isFull;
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
    const unfinished = responder.serve(request);
    if (unfinished === undefined) return this.#running.release(size);
    unfinished.then(() => {
      this.#running.release(size);
      this.resume();
      this.#onFinished();
    });
  }
}

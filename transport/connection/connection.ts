import { ProtocolError } from "../../protocol/protocol_error.ts";
import { type Carrier, nameOf } from "../carriers/carrier.ts";
import { ConnectionError, messageOf } from "../errors.ts";
import { type ByteSource, closeSource } from "../payload.ts";
import { Alarm, checkWaitOptions, ignore, type WaitOptions, within } from "../waiting.ts";
import { Calls, type Request } from "./calls.ts";
import { Inbox, type Responder } from "./inbox.ts";
import { type Limits, MAX_UNSENT_COUNT } from "./limits.ts";
import { Outbox } from "./outbox.ts";
import { letRepliesOut, STRIDE, Turn } from "./pacing.ts";
import { type Codec, Pipeline } from "./pipeline.ts";
import { RawBody } from "./raw_body.ts";

interface ConnectionOptions {
  /** How long the peer may be silent while we await something from it. 0 is no limit. */
  readonly idleTimeoutMs: number;
  /** Whether silence closes the connection even when nothing is awaited. */
  readonly closeIdle: boolean;
  readonly limits: Limits;
  /** Hears of the size of each batch of messages. */
  readonly onReceived?: (bytes: number, isRawBody: boolean) => void;
  /** What to check if the connection fails before its first message. */
  readonly hint?: string;
}

/** A graceful close with no deadline of its own gives up after this much silence. */
const CLOSE_PATIENCE_MS = 10_000;

/**
 * How long one side waits after the other has hung up. Closing a socket at once would reset it
 * if more bytes arrived, and the peer could lose our last replies.
 */
const LINGER_MS = 500;

/** More than this may still lie in our socket after it is written, so the wait is longer. */
const SOCKET_WINDOW_BYTES = 64 * 1024;

/**
 * One link to a peer, in any wire format: it reads, writes, pairs answers with calls, holds back
 * a peer that sends too fast, and decides when the link is over.
 */
export class Connection<In, Out> {
  readonly peer: string;
  readonly calls: Calls<Out>;
  /** Resolves once the link is gone, with the error that ended it unless it ended in order. */
  readonly closed: Promise<ConnectionError | undefined>;

  readonly #options: ConnectionOptions;
  readonly #hungUp = Promise.withResolvers<void>();
  readonly #pipeline: Pipeline<In, Out>;
  readonly #outbox: Outbox<Out>;
  readonly #inbox: Inbox;
  readonly #idleAlarm = new Alarm(() => this.#watchSilence());
  readonly #turn = new Turn();
  readonly #resolveClosed: (error: ConnectionError | undefined) => void;
  /** "draining" finishes what is under way, and "ended" has told the peer that it is done. */
  #state: "open" | "draining" | "ended" | "closed" = "open";
  #patienceMs = Infinity;
  #wasAskedToClose = false;
  #hasFault = false;
  #hasPeerEnded = false;
  #hasSentBulk = false;
  #hint: string | undefined;
  readonly #stride: number;
  #failure: ConnectionError | undefined;
  #lingerAlarm: Alarm | undefined;
  #body: RawBody | undefined;
  #resumeReading: (() => void) | undefined;

  constructor(carrier: Carrier, codec: Codec<In, Out>, options: ConnectionOptions) {
    this.peer = nameOf(carrier);
    this.#options = options;
    this.#hint = options.hint;
    this.#stride = carrier.hasSlowWrites ? Infinity : STRIDE;
    ({ promise: this.closed, resolve: this.#resolveClosed } = Promise.withResolvers());
    this.#pipeline = new Pipeline(carrier, codec);
    this.#outbox = new Outbox(this.#pipeline, {
      flushed: () => {
        this.#inbox.resume();
        this.#progress();
      },
      failed: (error, culprit) =>
        culprit === "source" ? this.fault(error) : this.#onWriteFailed(error),
    });
    this.calls = new Calls(this.peer, this.#outbox, options.limits.window, {
      settled: () => this.#progress(),
      handlerCount: () => this.#inbox.handlerCount,
      cutShort: (reason) => this.destroy(reason, "an upload was cut short"),
    });
    this.#inbox = new Inbox(options.limits, () => this.#progress());
    this.#watchSilence();
  }

  get isOpen(): boolean {
    return this.#state === "open";
  }

  /** Resolves once nothing more can come from the peer, which may be before it is closed. */
  get hungUp(): Promise<void> {
    return this.#hungUp.promise;
  }

  /** When a byte last came. */
  get lastHeard(): number {
    return this.#pipeline.lastHeard;
  }

  /** Whether we have stopped reading, so that silence says nothing of the peer. */
  get isPaused(): boolean {
    return this.#resumeReading !== undefined;
  }

  get isClosed(): boolean {
    return this.#state === "closed";
  }

  /** Whether it closed over bad bytes, a limit or a failed source, which are worth a log line. */
  get hasFault(): boolean {
    return this.#hasFault;
  }

  /** For a server, which weighs its connections against each other. */
  get parts(): { pipeline: Pipeline<In, Out>; outbox: Outbox<Out>; inbox: Inbox } {
    return { pipeline: this.#pipeline, outbox: this.#outbox, inbox: this.#inbox };
  }

  /** The latest raw body, which may have ended. */
  get body(): RawBody | undefined {
    return this.#body;
  }

  /** Starts reading. If `receive` throws, the connection closes with that error. */
  async start(receive: (message: In) => void): Promise<void> {
    try {
      for (let batch; (batch = (await this.#pipeline.read()).value);) {
        this.#hint = undefined;
        this.#options.onReceived?.(this.#pipeline.unframedBytes, !!this.#body?.isArriving);
        this.#pipeline.noteMessages();
        for (let i = 0; i < batch.length; i++) {
          if (i > 0 && i % this.#stride === 0) await letRepliesOut();
          if (this.#state === "ended" || this.#state === "closed") break;
          receive(batch[i]);
          while (this.#mustPause) await new Promise<void>((go) => this.#resumeReading = go);
        }
        this.#progress();
        if (this.#turn.isOverdue(batch.length)) await this.#turn.next();
      }
      this.#onPeerEnded();
    } catch (error) {
      if (this.#pipeline.readError === undefined) this.fault(error);
      else this.#onPeerEnded();
    }
  }

  /** Sends a request of ours. Throws at once if the connection or the options rule that out. */
  call<T>(request: Request<Out>, options: WaitOptions): Promise<T> {
    try {
      checkWaitOptions(options);
      if (this.#state !== "open" && !this.#mayCallWhileDraining(request)) throw this.closedError();
    } catch (error) {
      if (request.source) closeSource(request.source);
      throw error;
    }
    const wasAwaiting = this.#isAwaiting;
    const promise = this.calls.start<T>(request, options);
    if (!wasAwaiting && this.#isAwaiting) this.touch();
    return promise;
  }

  /** Takes a request from the peer, to be served now, later or not at all. */
  accept<R>(responder: Responder<R>, request: R, size: number, hasBody = false): void {
    this.#inbox.accept(responder, request, size, hasBody);
  }

  get hasBacklog(): boolean {
    return this.#inbox.hasBacklog;
  }

  /** Whether a request that has just arrived is one too many for a closing connection. */
  get refusesRequests(): boolean {
    return this.#wasAskedToClose && this.calls.unanswered === 0; // Else it may be a call back.
  }

  /** Sends an answer. `onFinish` is called when it is written, or never will be. */
  reply(message: Out, size: number, source?: ByteSource, onFinish?: () => void): void {
    const { unsent } = this.#inbox;
    const finish = () => {
      unsent.release(size);
      onFinish?.();
    };
    unsent.take(size);
    this.#hasSentBulk ||= unsent.bytes >= SOCKET_WINDOW_BYTES;
    this.#outbox.push({ message, size, source, finish });
    if (unsent.count > MAX_UNSENT_COUNT) this.fault(new Error("the peer does not read"));
  }

  /** Starts the raw body that the message just received has announced. */
  openBody(byteCount: number, cancelled: (reason: unknown) => void): RawBody {
    this.#body = new RawBody(byteCount, { cancelled, drained: () => this.touch() });
    this.touch();
    return this.#body;
  }

  /** Starts the idle time afresh: silence from before now is not the peer's fault. */
  touch(): void {
    this.#pipeline.lastActive = performance.now();
    this.#watchSilence(this.#pipeline.lastActive);
    this.#progress();
  }

  /** Finishes what is under way in both directions, then closes. The options cut that short. */
  async close(options: WaitOptions = {}): Promise<void> {
    checkWaitOptions({ timeoutMs: options.timeoutMs });
    this.#wasAskedToClose = true;
    if (options.timeoutMs === undefined) this.#patienceMs = CLOSE_PATIENCE_MS;
    if (this.#state === "open") this.#state = "draining";
    this.touch();
    await within("Closing", options, () => this.closed).catch((error) => this.destroy(error));
  }

  /** Closes now. Everything pending fails, once, with a `ConnectionError`. */
  destroy(cause?: unknown, why?: string): void {
    if (this.#state === "closed") return;
    this.#state = "closed";
    if (cause !== undefined) this.#fail(cause, why);
    const error = this.closedError();
    this.#idleAlarm.clear();
    this.#turn.end();
    this.#lingerAlarm?.clear();
    this.#inbox.clear();
    this.#outbox.close(error);
    this.calls.rejectAll(error, true);
    this.#body?.fail(error);
    this.#pipeline.abort(error);
    this.#progress();
    this.#hungUp.resolve();
    this.#resolveClosed(this.#failure);
  }

  /** Like {@linkcode destroy}, for a cause that someone should look into. */
  fault(cause: unknown): void {
    this.#hasFault ||= !this.isClosed;
    this.destroy(cause);
  }

  get #isAwaiting(): boolean {
    return this.calls.unanswered > 0 || this.#body?.isArriving === true;
  }

  /** While we await anything we read on, or two peers that call each other could both stop. */
  get #mustPause(): boolean {
    if (this.#body?.isBlocked) return true;
    return this.#inbox.hasBacklog && (!this.#isAwaiting || this.#inbox.isOverfull);
  }

  /** A handler that is under way may need to, but no answer can come after the peer's end. */
  #mayCallWhileDraining({ key, isUrgent }: Request<Out>): boolean {
    if (this.#state !== "draining" || !(this.#inbox.isBusy || isUrgent)) return false;
    return key === undefined || !this.#hasPeerEnded;
  }

  /** Called whenever something has finished that reading or closing may be waiting for. */
  #progress(): void {
    if (this.#resumeReading && !this.#mustPause) {
      this.#resumeReading();
      this.#resumeReading = undefined;
    }
    if (this.#state !== "draining") return;
    const isBusy = this.calls.size > 0 || this.#inbox.isBusy || this.#outbox.isBusy;
    if (isBusy || this.#isAwaiting) return;
    this.#state = "ended";
    this.#destroyIn(this.#hasSentBulk ? CLOSE_PATIENCE_MS : LINGER_MS);
    this.#pipeline.end().catch(ignore).then(() => this.#hasPeerEnded && this.destroy());
  }

  /** The peer may have closed only its sending side, so its requests still get their replies. */
  #onPeerEnded(): void {
    this.#hasPeerEnded = true;
    this.#hungUp.resolve();
    if (this.#state === "ended") return this.destroy();
    if (this.#state === "closed") return;
    const cause = this.#pipeline.readError;
    if (cause instanceof ProtocolError) return this.fault(cause);
    if (cause !== undefined || this.#failure) return this.destroy(cause);
    this.#state = "draining";
    if (this.calls.unanswered > 0) this.#fail(new Error("the peer hung up"));
    this.calls.rejectAll(this.closedError(), false);
    this.touch();
  }

  /** A peer that has hung up may have sent a reason, or a download's end, so reading goes on. */
  #onWriteFailed(cause: unknown): void {
    if (this.#state === "closed") return;
    this.#fail(cause);
    if (this.#hasPeerEnded) return this.destroy();
    if (this.#state === "open") this.#state = "draining";
    Promise.resolve(this.#body?.ended).then(() => this.#destroyIn(LINGER_MS));
  }

  #destroyIn(ms: number): void {
    if (this.#state === "closed") return;
    (this.#lingerAlarm ??= new Alarm(() => this.destroy())).ringBy(performance.now() + ms);
  }

  #watchSilence(now = performance.now()): void {
    if (this.#state === "closed" || this.#state === "ended") return;
    const limitMs = this.#silenceLimitMs();
    const due = this.#pipeline.lastActive + limitMs;
    if (due > now) {
      // A busy connection that closes when idle has no limit yet, but must be looked at again.
      const { closeIdle, idleTimeoutMs } = this.#options;
      const recheck = closeIdle && idleTimeoutMs > 0 ? now + idleTimeoutMs : Infinity;
      return this.#idleAlarm.ringBy(Math.min(due, recheck));
    }
    if (!this.#isAwaiting && !this.#outbox.isBusy) return this.destroy();
    const why = this.#body?.isBlocked ? "a stream was left unread" : "it was idle";
    this.destroy(new DOMException(`${why} for ${limitMs} ms`, "TimeoutError"));
  }

  #silenceLimitMs(): number {
    const timeoutMs = this.#options.idleTimeoutMs || Infinity;
    if (this.#state === "draining") {
      // When both sides have closed, nobody is likely to want what a handler is still making.
      const isAbandoned = this.#wasAskedToClose && this.#hasPeerEnded && !this.#outbox.isBusy;
      return Math.min(timeoutMs, isAbandoned ? LINGER_MS : this.#patienceMs);
    }
    // A slow consumer is no fault of the peer's, unless it holds up other calls.
    if (this.#body?.isBlocked) return this.calls.unanswered > 0 ? timeoutMs : Infinity;
    const isIdle = !this.#inbox.isBusy || this.#outbox.isBusy;
    return this.#isAwaiting || (this.#options.closeIdle && isIdle) ? timeoutMs : Infinity;
  }

  #fail(cause: unknown, why: string = messageOf(cause)): void {
    const message = `Connection to ${this.peer} closed: ${why}${
      this.#hint ? `; ${this.#hint}` : ""
    }`;
    this.#failure ??= new ConnectionError(message, { cause });
  }

  /** What a call fails with once the connection takes none. */
  closedError(): ConnectionError {
    return this.#failure ?? new ConnectionError(`Connection to ${this.peer} is closed`);
  }
}

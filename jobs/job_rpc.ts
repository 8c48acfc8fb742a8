import type { JobConf } from "../conf/job_conf.ts";
import type { Kryo, KryoObject, KryoValue } from "../protocol/job/kryo.ts";
import {
  checkJobMessageSize,
  JobDecoderStream,
  JobEncoderStream,
} from "../protocol/job/streams.ts";
import { type DecodedJobMessage, jobFrames, type JobMessage } from "../protocol/job/streams.ts";
import { ProtocolError } from "../protocol/protocol_error.ts";
import { Connection } from "../transport/connection/connection.ts";
import type { Responder } from "../transport/connection/inbox.ts";
import { noteReceived } from "../transport/connection/garbage.ts";
import { ROOMY } from "../transport/connection/limits.ts";
import { type ConnectionError, RpcError } from "../transport/errors.ts";
import { decodeFailure, encodeFailure, type ErrorListener } from "../transport/failures.ts";
import { logError, toPublicError } from "../transport/failures.ts";
import type { Bootstrapped } from "../transport/handshake.ts";
import { type Awaitable, ignore, isThenable, type WaitOptions } from "../transport/waiting.ts";

/** Answers one class of message. Nothing is sent as `NullMessage`. */
// deno-lint-ignore no-explicit-any
export type JobHandler = (message: any, rpc: JobRpc) => Awaitable<KryoValue | void>;

/** Handlers by the name of their class in the table. */
export type JobDispatcher = Readonly<Record<string, JobHandler>>;

/** What a job connection is made with. */
export interface JobRpcOptions {
  /** Gives the largest message, and the timeouts of the dial and the handshake. */
  readonly conf: JobConf;
  /** Holds the classes that may be sent and received. */
  readonly kryo: Kryo;
  /** Answers the peer's calls. A class that it lacks is refused as `unsupported`. */
  readonly dispatcher: JobDispatcher;
  /** Hears of handlers' errors and of the peer's bad bytes. The default logs them. */
  readonly onError?: ErrorListener;
}

/** Options of {@linkcode JobRpc.call}. */
export interface JobCallOptions extends WaitOptions {
  /** Passes the calls that wait for room, as a cancel must. */
  isUrgent?: boolean;
}

const NULL_MESSAGE: KryoObject = { $: "NullMessage" };
const NO_OPTIONS: JobCallOptions = {};

/** Allows for an object's class name and its small fields. */
const OVERHEAD_BYTES = 128;

/** How long the answer to a message that we cannot read has, to get out before we close. */
const LAST_WORD_MS = 500;

/** One end of an authenticated job connection: Hive's and Livy's `Rpc`. Either end may call. */
export class JobRpc implements AsyncDisposable {
  /** The client id that the peer authenticated with, if it was the one to dial. */
  readonly identity: unknown;

  readonly #connection: Connection<DecodedJobMessage, JobMessage>;
  readonly #options: JobRpcOptions;
  #nextId = 0;

  /** Takes over a carrier whose handshake is done. `dialJobPeer` and `acceptJobPeer` do both. */
  constructor({ carrier, identity }: Bootstrapped, options: JobRpcOptions) {
    const { conf, kryo } = options;
    this.identity = identity;
    this.#options = options;
    // A job may be silent for hours, and the protocol has no heartbeat.
    const connection = this.#connection = new Connection(carrier, {
      frames: jobFrames(conf.maxMessageBytes),
      decoder: new JobDecoderStream(kryo),
      encoder: new JobEncoderStream(kryo, conf.maxMessageBytes),
    }, { idleTimeoutMs: 0, closeIdle: false, limits: ROOMY, onReceived: noteReceived });
    const responder: Responder<DecodedJobMessage> = {
      serve: (call) => this.#serve(call),
      refuse: (call, reason) => {
        this.#fail(call, new RpcError(reason, { code: "unavailable" }));
        return true;
      },
    };
    connection.start((message) => {
      if (message.type === "CALL") connection.accept(responder, message, message.size);
      else this.#settle(message);
    });
    connection.closed.then((error) => connection.hasFault && this.#report(error));
  }

  /** The peer, as `HOST:PORT` for a socket. */
  get remoteAddress(): string {
    return this.#connection.peer;
  }

  /** Whether new calls are accepted. */
  get isActive(): boolean {
    return this.#connection.isOpen;
  }

  /** How many of our calls are unanswered. */
  get pendingCalls(): number {
    return this.#connection.calls.size;
  }

  /** Resolves once the connection is gone, with its error unless it ended in order. */
  get closed(): Promise<ConnectionError | undefined> {
    return this.#connection.closed;
  }

  /**
   * Sends a message, and resolves with the answer, which is `null` for `NullMessage`. An ERROR
   * answer is an `RpcError`. A message that cannot be encoded closes the connection.
   */
  call<T = KryoValue>(payload: KryoObject, options: JobCallOptions = NO_OPTIONS): Promise<T> {
    try {
      const size = this.sizeOf(payload);
      const key = this.#nextId++;
      const message = { id: BigInt(key), type: "CALL", payload } as const;
      return this.#connection.call({ key, message, size, isUrgent: options.isUrgent }, options);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Sends a message whose answer, or loss, is of no interest. */
  notify(payload: KryoObject, options?: JobCallOptions): void {
    this.call(payload, options).catch(ignore);
  }

  /** Estimates a payload's size, and throws a `RangeError` if that is over the limit. */
  sizeOf(payload: KryoValue): number {
    const size = weigh(payload);
    checkJobMessageSize(size, this.#options.conf.maxMessageBytes);
    return size;
  }

  /** Lets the calls under way in both directions finish, and closes. */
  close(options?: WaitOptions): Promise<void> {
    return this.#connection.close(options);
  }

  /** Closes at once. Whatever is pending fails with a `ConnectionError`. */
  destroy(reason?: unknown): void {
    this.#connection.destroy(reason);
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal For the server that has accepted it. */
  get connection(): Connection<DecodedJobMessage, JobMessage> {
    return this.#connection;
  }

  #settle({ id, type, payload, failure }: DecodedJobMessage): void {
    const { calls } = this.#connection;
    if (failure) return calls.reject(Number(id), failure);
    if (type === "REPLY") {
      return calls.resolve(
        Number(id),
        (payload as KryoObject)?.$ === "NullMessage" ? null : payload,
      );
    }
    if (typeof payload !== "string") throw new ProtocolError("An ERROR's payload is not a String");
    calls.reject(Number(id), decodeFailure(payload));
  }

  #serve(call: DecodedJobMessage): Promise<void> | void {
    const { dispatcher } = this.#options;
    const name = (call.payload as KryoObject)?.$;
    try {
      if (call.failure) return this.#giveUp(call, call.failure);
      if (!Object.hasOwn(dispatcher, name)) {
        throw new RpcError(`This peer does not take ${name ?? "that"}`, { code: "unsupported" });
      }
      const answer = dispatcher[name](call.payload, this);
      if (!isThenable(answer)) return this.#reply(call, answer);
      return Promise.resolve(answer).then((answer) => this.#reply(call, answer))
        .catch((error) => this.#fail(call, error));
    } catch (error) {
      this.#fail(call, error);
    }
  }

  /** What we could not read may have been a job's result, so whoever awaits one must be told. */
  #giveUp(call: DecodedJobMessage, failure: ProtocolError): void {
    const close = () => this.#connection.fault(failure);
    const timer = setTimeout(close, LAST_WORD_MS);
    this.closed.then(() => clearTimeout(timer));
    this.#connection.reply(
      { id: call.id, type: "ERROR", payload: failure.message },
      0,
      undefined,
      close,
    );
  }

  #reply({ id }: JobMessage, answer: KryoValue | void): void {
    const payload = answer ?? NULL_MESSAGE;
    this.#connection.reply({ id, type: "REPLY", payload }, this.sizeOf(payload));
  }

  #fail({ id }: JobMessage, thrown: unknown): void {
    const error = toPublicError(thrown, (errorId) => this.#report(thrown, errorId));
    const payload = encodeFailure(error);
    this.#connection.reply({ id, type: "ERROR", payload }, payload.length);
  }

  #report(error: unknown, id?: string): void {
    (this.#options.onError ?? logError)(error, { address: this.remoteAddress, id });
  }
}

/** About the size of a value on the wire: no less, unless it holds much text beyond ASCII. */
export function weigh(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return value.length;
  if (typeof value !== "object" || value === null) return 0;
  let size = OVERHEAD_BYTES;
  for (const key in value) size += weigh(value[key as keyof object]);
  return size;
}

import type { Bytes } from "../protocol/byte_reader.ts";
import { PASS_THROUGH_BYTES } from "../protocol/byte_writer.ts";
import { encodeMessage } from "../protocol/spark/codec.ts";
import { sparkFrames } from "../protocol/spark/frames.ts";
import { MessageDecoderStream, MessageEncoderStream } from "../protocol/spark/message_streams.ts";
import type { Inbound, Message, MessageType, Outbound } from "../protocol/spark/messages.ts";
import type { CallKey } from "./connection/call_table.ts";
import type { Request } from "./connection/calls.ts";
import { Connection } from "./connection/connection.ts";
import type { ByteStream } from "./connection/raw_body.ts";
import type { ConnectionError } from "./errors.ts";
import type { Bootstrapped } from "./handshake.ts";
import { checkBody, checkFrameSize, closeSource, type Payload, toSource } from "./payload.ts";
import { RequestHandler, type Services } from "./request_handler.ts";
import { chunkKey, metaKey, ResponseHandler } from "./response_handler.ts";
import type { MergedBlockId, MergedBlockMeta } from "./rpc_handler.ts";
import { type Awaitable, ignore, type WaitOptions } from "./waiting.ts";

const NO_OPTIONS: WaitOptions = {};

/**
 * One end of a connection. Both ends are alike: each can call the other, and each serves the
 * other's requests with its context's handler. Get one from a `TransportContext`.
 *
 * Calls reject with an `RpcError` when the peer fails them, and with a `ConnectionError` when the
 * connection ends. Bytes given to a call must not change until it settles.
 */
export class TransportClient implements AsyncDisposable {
  /** Who the peer proved to be in a bootstrap, if it did. */
  readonly identity: unknown;

  readonly #connection: Connection<Inbound, Outbound>;
  readonly #responses: ResponseHandler;
  readonly #maxFrameBytes: number;
  #lastId = 0;

  /** @internal */
  constructor({ carrier, identity, hint }: Bootstrapped, services: Services) {
    const { conf, handler, onError, closeIdle, limits, onReceived } = services;
    const connection = this.#connection = new Connection(carrier, {
      frames: sparkFrames(conf.maxFrameBytes),
      decoder: new MessageDecoderStream(),
      encoder: new MessageEncoderStream(),
    }, { idleTimeoutMs: conf.connectionTimeoutMs, closeIdle, limits, onReceived, hint });
    const responses = this.#responses = new ResponseHandler(connection);
    const requests = new RequestHandler(connection, this, services);
    this.identity = identity;
    this.#maxFrameBytes = conf.maxFrameBytes;

    connection.start((message) => {
      switch (message.type) {
        case "RpcRequest":
        case "OneWayMessage":
        case "ChunkFetchRequest":
        case "StreamRequest":
        case "UploadStream":
        case "MergedBlockMetaRequest":
          return requests.accept(message);
        case "RawBytes":
          return connection.body!.push(message.bytes);
        default:
          return responses.accept(message);
      }
    });
    const report = (error: unknown) => onError(error, { address: this.remoteAddress });
    const notify = (hook: () => Awaitable<unknown>) => Promise.try(hook).catch(report);
    notify(() => handler.channelActive?.(this));
    connection.closed.then((error) => {
      if (connection.hasFault) report(error);
      notify(() => handler.channelInactive?.(this, error));
    });
  }

  /** The peer, as `HOST:PORT` for a socket. */
  get remoteAddress(): string {
    return this.#connection.peer;
  }

  /** Whether new calls are accepted. */
  get isActive(): boolean {
    return this.#connection.isOpen;
  }

  /** Resolves once the connection is gone, with its error unless it ended in order. */
  get closed(): Promise<ConnectionError | undefined> {
    return this.#connection.closed;
  }

  /** Sends a request, and resolves with the peer's answer. */
  sendRpc(body: Uint8Array, options: WaitOptions = NO_OPTIONS): Promise<Bytes> {
    // Not `async`, which would cost two more promises on the hottest path.
    try {
      checkBody(body, this.#maxFrameBytes);
      const key = ++this.#lastId;
      const message = {
        type: "RpcRequest",
        requestId: BigInt(key),
        body: held(body, options),
      } as const;
      return this.#connection.call({ key, message, size: body.length }, options);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Sends a message that has no answer, and resolves when it is written. Await it to keep pace
   * with the peer. If you do not, a lost connection is not an unhandled rejection.
   */
  send(body: Uint8Array, options: WaitOptions = NO_OPTIONS): Promise<void> {
    let written: Promise<void>;
    try {
      checkBody(body, this.#maxFrameBytes);
    } catch (error) {
      return Promise.reject(error);
    }
    try {
      const message = { type: "OneWayMessage", body: held(body, options) } as const;
      written = this.#connection.call({ key: undefined, message, size: body.length }, options);
    } catch (error) {
      written = Promise.reject(error);
    }
    written.catch(ignore);
    return written;
  }

  /** Fetches a chunk of a stream that an RPC has opened. Ask for 0, 1, 2 and so on, each once. */
  async fetchChunk(streamId: bigint, chunkIndex: number, options?: WaitOptions): Promise<Bytes> {
    const key = chunkKey(streamId, chunkIndex);
    if (this.#connection.calls.has(key)) {
      throw new TypeError(`Cannot fetch chunk ${chunkIndex} of stream ${streamId} twice at once`);
    }
    return await this.#call(key, { type: "ChunkFetchRequest", streamId, chunkIndex }, options);
  }

  /**
   * Downloads a stream. `timeoutMs` covers the wait for its start, and `signal` all of it.
   *
   * Its bytes hold the connection: nothing else arrives until they are read, and leaving midway
   * closes the connection, since Spark's protocol has no other way to stop them.
   */
  async stream(streamId: string, options?: WaitOptions): Promise<ByteStream> {
    const sent = { key: `stream ${++this.#lastId}`, streamId, signal: options?.signal };
    if (typeof streamId === "string" && !streamId.isWellFormed()) {
      throw new TypeError("Cannot ask for a stream whose id holds half a surrogate pair");
    }
    return await this.#call(sent.key, { type: "StreamRequest", streamId }, options, {
      onSend: () => this.#responses.sentStreams.push(sent),
    });
  }

  /**
   * Uploads `data` of any size, described by `meta`, and resolves with the peer's answer. Nothing
   * else is sent meanwhile, and aborting midway closes the connection.
   */
  async uploadStream(meta: Uint8Array, data: Payload, options?: WaitOptions): Promise<Bytes> {
    const source = toSource(data);
    const key = ++this.#lastId;
    const fields = { requestId: BigInt(key), meta, byteCount: BigInt(source.size) };
    return await this.#call(key, { type: "UploadStream", ...fields }, options, { source });
  }

  /** Asks a push-based shuffle service how a merged block is laid out. */
  async fetchMergedBlockMeta(
    block: MergedBlockId,
    options?: WaitOptions,
  ): Promise<MergedBlockMeta> {
    const requestId = BigInt(++this.#lastId);
    const message = { ...block, type: "MergedBlockMetaRequest", requestId } as const;
    return await this.#call(metaKey(requestId), message, options);
  }

  /**
   * Stops taking calls, lets those under way in both directions finish, and closes. When the
   * options run out, or by default after 10 s in which no byte moves, it closes at once.
   */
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

  /** @internal For layers above, which keep a connection alive and send their own signals. */
  get connection(): Connection<Inbound, Outbound> {
    return this.#connection;
  }

  #call<T>(
    key: CallKey,
    message: Message<MessageType, Uint8Array>,
    options: WaitOptions = NO_OPTIONS,
    extras?: Pick<Request<Outbound>, "source" | "onSend">,
  ): Promise<T> {
    let size: number;
    try {
      // A field of the wrong type must fail this call here, not the shared encoder later.
      checkFrameSize(size = encodeMessage(message).length, this.#maxFrameBytes);
    } catch (error) {
      if (extras?.source) closeSource(extras.source);
      throw error;
    }
    return this.#connection.call({ key, message, size, ...extras }, options);
  }
}

/** A large body is written from where it lies, which may go on after its caller has given up. */
function held(body: Uint8Array, { signal, timeoutMs }: WaitOptions): Uint8Array {
  return body.length >= PASS_THROUGH_BYTES && (signal || timeoutMs) ? new Uint8Array(body) : body;
}

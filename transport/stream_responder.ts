import type { TransportConf } from "../conf/transport_conf.ts";
import { MAX_LONG } from "../conf/units.ts";
import type { Inbound, Message, Outbound } from "../protocol/spark/messages.ts";
import type { Connection } from "./connection/connection.ts";
import type { Responder } from "./connection/inbox.ts";
import { RpcError } from "./errors.ts";
import { checkFrameSize, closeSource, type Payload, toSource } from "./payload.ts";
import type { RpcHandler } from "./rpc_handler.ts";
import { isChunkId, StreamManager } from "./stream_manager.ts";
import type { TransportClient } from "./transport_client.ts";
import { delay, isThenable } from "./waiting.ts";

type ChunkRequest = Message<"ChunkFetchRequest">;
type Request = ChunkRequest | Message<"StreamRequest">;

/** Answers a request with what its caller may see of an error. */
export type Fail = (request: Request, error: unknown) => void;

interface Services {
  readonly conf: TransportConf;
  readonly handler: RpcHandler;
}

/** What an unread source counts as among unsent replies. It may hold a descriptor. */
const SOURCE_COST = 64 * 1024;

const MAX_QUOTED_ID = 8192;

const EMPTY = /* @__PURE__ */ new Uint8Array(0);

/** Answers one connection's chunk fetches and stream requests from the stream manager. */
export class StreamResponder {
  readonly #connection: Connection<Inbound, Outbound>;
  readonly #client: TransportClient;
  readonly #services: Services;
  readonly #fail: Fail;
  #ownManager: StreamManager | undefined;
  /** The end of the line of requests that must take turns. */
  #last: Promise<void> | undefined;

  constructor(
    connection: Connection<Inbound, Outbound>,
    client: TransportClient,
    fail: Fail,
    services: Services,
  ) {
    this.#connection = connection;
    this.#client = client;
    this.#services = services;
    this.#fail = fail;
  }

  /**
   * Stream requests take turns, because JVM clients pair their answers by position. Chunk
   * fetches join the line only to stay behind those, which may name a chunk of the same stream.
   */
  serve(request: Request): Promise<void> | void {
    if (request.type === "ChunkFetchRequest" && !this.#last && !this.#isAtLimit) {
      return this.#serveChunk(request);
    }
    return this.#inTurn(request, () => this.#serveInTurn(request));
  }

  /** Fails stream requests with `error`, each when its turn has come. */
  refuser(error: RpcError): Responder<Request> {
    const serve = (request: Request) => this.#inTurn(request, () => Promise.reject(error));
    return { serve, refuse: () => false };
  }

  #inTurn(request: Request, answer: () => Promise<void>): Promise<void> {
    const turn: Promise<void> = Promise.resolve(this.#last)
      .then(answer)
      .catch((error) => this.#fail(request, error))
      .then(() => void (this.#last === turn && (this.#last = undefined)));
    return this.#last = turn;
  }

  get #manager(): StreamManager {
    return this.#services.handler.streamManager ?? (this.#ownManager ??= new StreamManager());
  }

  get #isAtLimit(): boolean {
    const limit = this.#services.conf.maxChunksBeingTransferred;
    return limit !== MAX_LONG && this.#manager.chunksBeingTransferred >= limit;
  }

  async #serveInTurn(request: Request): Promise<void> {
    // Chunks that only wait to be coalesced do not count: Spark would have written them by now.
    if (this.#isAtLimit) await delay(0);
    if (this.#isAtLimit) {
      this.#connection.fault(new RangeError("spark.shuffle.maxChunksBeingTransferred is reached"));
    }
    if (this.#connection.isClosed) return;
    if (request.type === "ChunkFetchRequest") return this.#serveChunk(request);

    const { streamId } = request;
    const payload = await this.#manager.openStream(streamId, this.#client);
    if (payload === undefined) {
      throw new RpcError(`Stream '${streamId.slice(0, MAX_QUOTED_ID)}' was not found.`);
    }
    const source = toSource(payload);
    const uncount = isChunkId(streamId) ? this.#count(payload) : undefined;
    // Waiting until it is written keeps a connection to one open file.
    await new Promise<void>((written) => {
      const response = {
        type: "StreamResponse",
        streamId,
        byteCount: BigInt(source.size),
      } as const;
      this.#connection.reply(response, SOURCE_COST, source, written);
    });
    uncount?.();
  }

  #serveChunk(request: ChunkRequest): Promise<void> | void {
    const chunk = this.#manager.getChunk(request.streamId, request.chunkIndex, this.#client);
    if (!isThenable(chunk)) return this.#sendChunk(request, chunk);
    return Promise.resolve(chunk).then((chunk) => this.#sendChunk(request, chunk));
  }

  #sendChunk({ streamId, chunkIndex }: ChunkRequest, chunk: Payload | undefined): void {
    if (chunk === undefined) throw new RpcError("Chunk was not found");
    const source = chunk instanceof Uint8Array ? undefined : toSource(chunk);
    const body = chunk instanceof Uint8Array ? chunk : EMPTY;
    try {
      checkFrameSize(source?.size ?? body.length, this.#services.conf.maxFrameBytes);
    } catch (error) {
      if (source) closeSource(source);
      else this.#manager.chunkSent?.(body);
      throw new RpcError(`${(error as Error).message}; fetch the chunk as a stream`);
    }
    const message = { type: "ChunkFetchSuccess", streamId, chunkIndex, body } as const;
    if (!source) return this.#connection.reply(message, body.length, undefined, this.#count(chunk));
    const start = { type: "FrameStart", message, byteCount: source.size } as const;
    this.#connection.reply(start, SOURCE_COST, source, this.#count(chunk));
  }

  /** Counts a chunk as being transferred until the result is called. */
  #count(chunk: Payload): () => void {
    const manager = this.#manager;
    manager.chunksBeingTransferred++;
    return () => {
      manager.chunksBeingTransferred--;
      if (chunk instanceof Uint8Array) manager.chunkSent?.(chunk);
    };
  }
}

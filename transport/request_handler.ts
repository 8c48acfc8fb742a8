import type { TransportConf } from "../conf/transport_conf.ts";
import type { Inbound, Message, Outbound } from "../protocol/spark/messages.ts";
import type { Connection } from "./connection/connection.ts";
import type { Responder } from "./connection/inbox.ts";
import { BODY_BUFFER_BYTES, type Limits } from "./connection/limits.ts";
import type { RawBody } from "./connection/raw_body.ts";
import { ConnectionError, RpcError } from "./errors.ts";
import { encodeFailure, type ErrorListener, failureFor, toPublicError } from "./failures.ts";
import { checkBody } from "./payload.ts";
import type { RpcHandler } from "./rpc_handler.ts";
import type { Fail, StreamResponder } from "./stream_responder.ts";
import type { TransportClient } from "./transport_client.ts";
import { ignore, isThenable } from "./waiting.ts";

type Upload = Message<"UploadStream"> & { readonly data: RawBody };
type Simple = "RpcRequest" | "OneWayMessage" | "MergedBlockMetaRequest";
type Request = Message<Simple | "ChunkFetchRequest" | "StreamRequest"> | Upload;

/** What every connection of a context shares. */
export interface Services {
  readonly conf: Pick<TransportConf, "connectionTimeoutMs" | "maxFrameBytes">;
  readonly handler: RpcHandler;
  readonly onError: ErrorListener;
  readonly closeIdle: boolean;
  readonly limits: Limits;
  /** Left out by a client that takes no raw bodies. */
  readonly onReceived?: (bytes: number, isRawBody: boolean) => void;
  /** Left out by a client that serves no streams, which keeps that code out of its bundle. */
  serveStreams?(
    connection: Connection<Inbound, Outbound>,
    client: TransportClient,
    fail: Fail,
  ): StreamResponder;
}

const EMPTY = /* @__PURE__ */ new Uint8Array(0);

/** A longer failure is reported to `onError` instead, like one that is not JSON. */
const MAX_FAILURE_LENGTH = 1024 * 1024;

/** Serves the requests that arrive on one connection. Spark's `TransportRequestHandler`. */
export class RequestHandler implements Responder<Request> {
  readonly #connection: Connection<Inbound, Outbound>;
  readonly #client: TransportClient;
  readonly #services: Services;
  readonly #streams: StreamResponder | undefined;

  constructor(connection: Connection<Inbound, Outbound>, client: TransportClient, of: Services) {
    this.#connection = connection;
    this.#client = client;
    this.#services = of;
    this.#streams = of.serveStreams?.(connection, client, (r, error) => this.#fail(r, error));
  }

  accept(message: Message<Request["type"]>): void {
    const request = message.type === "UploadStream"
      ? { ...message, data: this.#connection.openBody(Number(message.byteCount), ignore) }
      : message;
    const connection = this.#connection;
    if (connection.refusesRequests) {
      if (this.refuse(request, "the connection is closing")) return;
      // It is delivered, but a stream of them must not keep the connection from closing.
      if (request.type === "OneWayMessage" && !connection.hasBacklog) {
        return void this.serve(request);
      }
    }
    connection.accept(this, request, sizeOf(request), request.type === "UploadStream");
  }

  serve(request: Request): Promise<void> | void {
    try {
      const unfinished = this.#serve(request);
      if (unfinished) return unfinished.catch((error) => this.#fail(request, error));
    } catch (error) {
      this.#fail(request, error);
    }
  }

  /** A one-way message has no failure, and a stream's must not overtake earlier ones' answers. */
  refuse(request: Request, reason: string): boolean {
    const isStream = request.type === "StreamRequest";
    if (request.type === "OneWayMessage" || (isStream && this.#connection.hasBacklog)) return false;
    const error = new RpcError(`Request refused: ${reason}`, { code: "unavailable" });
    if (isStream && this.#streams) {
      this.#connection.accept(this.#streams.refuser(error), request, sizeOf(request));
    } else this.#fail(request, error);
    return true;
  }

  #serve(request: Request): Promise<void> | void {
    const { handler } = this.#services;
    switch (request.type) {
      case "RpcRequest": {
        if (!handler.receive) throw unsupported("RPCs");
        const reply = handler.receive(request.body, this.#client);
        if (!isThenable(reply)) return this.#respond(request.requestId, reply);
        return Promise.resolve(reply).then((body) => this.#respond(request.requestId, body));
      }
      case "OneWayMessage": {
        const receive = handler.receiveOneWay ?? handler.receive;
        if (!receive) throw unsupported("one-way messages");
        const result = receive.call(handler, request.body, this.#client);
        return isThenable(result) ? Promise.resolve(result).then(ignore) : undefined;
      }
      case "UploadStream":
        return this.#serveUpload(request);
      case "MergedBlockMetaRequest":
        return this.#serveMergedBlockMeta(request);
      default:
        if (!this.#streams) throw unsupported("stream requests");
        return this.#streams.serve(request);
    }
  }

  async #serveUpload({ requestId, meta, data }: Upload): Promise<void> {
    const { handler } = this.#services;
    if (!handler.receiveStream) throw unsupported("uploads");
    const reply = await handler.receiveStream(meta, data.stream, this.#client);
    data.discard(new Error("The upload's handler has returned"));
    await data.ended;
    this.#respond(requestId, reply);
  }

  async #serveMergedBlockMeta(request: Message<"MergedBlockMetaRequest">): Promise<void> {
    const { handler, conf } = this.#services;
    if (!handler.receiveMergedBlockMeta) throw unsupported("merged block requests");
    const { type: _, requestId, ...block } = request;
    const { numChunks, body } = await handler.receiveMergedBlockMeta(block, this.#client);
    checkBody(body, conf.maxFrameBytes);
    if (numChunks !== (numChunks | 0)) throw new TypeError("numChunks must be a 32-bit integer");
    this.#connection.reply(
      { type: "MergedBlockMetaSuccess", requestId, numChunks, body },
      body.length,
    );
  }

  #respond(requestId: bigint, reply: Uint8Array | void): void {
    const body = reply ?? EMPTY;
    checkBody(body, this.#services.conf.maxFrameBytes);
    this.#connection.reply({ type: "RpcResponse", requestId, body }, body.length);
  }

  #fail(request: Request, thrown: unknown): void {
    if (request.type === "OneWayMessage") return this.#report(thrown);
    if (request.type === "UploadStream") request.data.discard(thrown);
    const error = this.#describe(thrown);
    const echoed = request.type === "StreamRequest" ? request.streamId.length : 0;
    this.#connection.reply(failureFor(request, error)!, error.length + echoed);
  }

  #describe(thrown: unknown): string {
    const error = toPublicError(thrown, (id) => this.#report(thrown, id));
    try {
      const text = encodeFailure(error);
      if (text.length <= MAX_FAILURE_LENGTH) return text;
      throw new RangeError(`it has ${text.length} characters, over ${MAX_FAILURE_LENGTH}`);
    } catch (cause) {
      return this.#describe(new AggregateError([thrown, cause], "Cannot send an RpcError"));
    }
  }

  #report(error: unknown, id?: string): void {
    // A handler that trips over its own lost connection has done nothing wrong.
    if (error instanceof ConnectionError && !this.#client.isActive) return;
    this.#services.onError(error, { address: this.#client.remoteAddress, id });
  }
}

/** The memory that a request holds. */
function sizeOf(request: Request): number {
  switch (request.type) {
    case "RpcRequest":
    case "OneWayMessage":
      return request.body.length;
    case "UploadStream":
      return request.meta.length + Math.min(Number(request.byteCount), BODY_BUFFER_BYTES);
    case "StreamRequest":
      return request.streamId.length;
    case "MergedBlockMetaRequest":
      return request.appId.length;
    case "ChunkFetchRequest":
      return 0;
  }
}

function unsupported(what: string): RpcError {
  return new RpcError(`This peer does not take ${what}`, { code: "unsupported" });
}

import { ProtocolError } from "../protocol/protocol_error.ts";
import type { Inbound, Message, Outbound } from "../protocol/spark/messages.ts";
import type { Connection } from "./connection/connection.ts";
import { MAX_WASTED_BYTES } from "./connection/limits.ts";
import { Queue } from "./connection/queue.ts";
import { decodeFailure } from "./failures.ts";

type Response = Message<`${string}${"Response" | "Success" | "Failure"}` & Inbound["type"]>;

/** A stream request that has been sent. */
interface SentStream {
  readonly key: string;
  readonly streamId: string;
  readonly signal: AbortSignal | undefined;
}

export function chunkKey(streamId: bigint, chunkIndex: number): string {
  return `chunk ${streamId} ${chunkIndex}`;
}

export function metaKey(requestId: bigint): string {
  return `meta ${requestId}`;
}

/** Pairs the answers on one connection with our calls. Spark's `TransportResponseHandler`. */
export class ResponseHandler {
  /** Oldest first, including those whose caller has left: their answers will still come. */
  readonly sentStreams: Queue<SentStream> = new Queue();
  readonly #connection: Connection<Inbound, Outbound>;

  constructor(connection: Connection<Inbound, Outbound>) {
    this.#connection = connection;
  }

  accept(response: Response): void {
    const { calls } = this.#connection;
    switch (response.type) {
      case "RpcResponse":
        return calls.resolve(Number(response.requestId), response.body);
      case "MergedBlockMetaSuccess": {
        const { numChunks, body } = response;
        return calls.resolve(metaKey(response.requestId), { numChunks, body });
      }
      case "RpcFailure": {
        const id = Number(response.requestId);
        if (id === 0) return this.#connection.destroy(decodeFailure(response.error));
        const key = calls.has(id) ? id : metaKey(response.requestId);
        return calls.reject(key, decodeFailure(response.error));
      }
      case "ChunkFetchSuccess":
        return calls.resolve(chunkKey(response.streamId, response.chunkIndex), response.body);
      case "ChunkFetchFailure": {
        const key = chunkKey(response.streamId, response.chunkIndex);
        return calls.reject(key, decodeFailure(response.error));
      }
      case "StreamFailure":
        return calls.reject(this.#oldestStream(response).key, decodeFailure(response.error));
      case "StreamResponse":
        return this.#startDownload(this.#oldestStream(response), Number(response.byteCount));
    }
  }

  /** Spark trusts the position alone, and can give one stream's bytes to another's reader. */
  #oldestStream({ streamId }: { streamId: string }): SentStream {
    const oldest = this.sentStreams.shift();
    if (oldest?.streamId === streamId) return oldest;
    const expected = oldest ? JSON.stringify(oldest.streamId) : "none";
    const answered = JSON.stringify(streamId.slice(0, 200));
    throw new ProtocolError(`The peer answered stream ${answered} when ${expected} was due`);
  }

  #startDownload({ key, signal }: SentStream, byteCount: number): void {
    const connection = this.#connection;
    const cutShort = (reason: unknown) =>
      connection.destroy(reason ?? null, "a download was cut short");
    const body = connection.openBody(byteCount, cutShort);
    if (!connection.calls.has(key)) {
      return byteCount > MAX_WASTED_BYTES ? cutShort(null) : body.discard(undefined);
    }
    const abort = () => {
      if (!body.isArriving) return;
      body.discard(signal!.reason);
      cutShort(signal!.reason);
    };
    signal?.addEventListener("abort", abort);
    body.ended.then(() => signal?.removeEventListener("abort", abort));
    connection.calls.resolve(key, body.stream);
  }
}

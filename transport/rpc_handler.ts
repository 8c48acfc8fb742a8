import type { Bytes } from "../protocol/byte_reader.ts";
import type { ByteStream } from "./connection/raw_body.ts";
import type { ConnectionError } from "./errors.ts";
import type { StreamManager } from "./stream_manager.ts";
import type { TransportClient } from "./transport_client.ts";
import type { Awaitable } from "./waiting.ts";

/** A handler's answer. Nothing is an empty body. It must not change after it is returned. */
export type Reply = Awaitable<Uint8Array | void>;

/** Names a merged block of push-based shuffle. */
export interface MergedBlockId {
  /** The application that owns the shuffle. */
  readonly appId: string;
  /** The shuffle, within that application. */
  readonly shuffleId: number;
  /** Tells apart the attempts of a stage whose output is not deterministic. */
  readonly shuffleMergeId: number;
  /** The partition that the block holds. */
  readonly reduceId: number;
}

/** Describes a merged block. The transport does not look into `body`. */
export interface MergedBlockMeta<B = Bytes> {
  /** How many chunks the block is fetched in. */
  readonly numChunks: number;
  /** From Spark, a bitmap for each chunk of the map outputs that it holds. */
  readonly body: B;
}

/**
 * What one side does with the other's requests. Every member is optional, and a request that has
 * none fails. `client` is the connection that the request came on, so a handler can call back.
 * Throw an `RpcError` to tell the caller why; any other error is kept from it.
 */
export interface RpcHandler {
  /** Answers an RPC. */
  receive?(body: Bytes, client: TransportClient): Reply;
  /** Takes a one-way message. The default is `receive`, with the answer dropped. */
  receiveOneWay?(body: Bytes, client: TransportClient): Awaitable<unknown>;
  /** Takes an upload. What it has not read of `data` when it ends is dropped. */
  receiveStream?(meta: Bytes, data: ByteStream, client: TransportClient): Reply;
  /** Answers a `MergedBlockMetaRequest`. */
  receiveMergedBlockMeta?(
    block: MergedBlockId,
    client: TransportClient,
  ): Awaitable<MergedBlockMeta<Uint8Array>>;
  /** Serves chunk fetches and stream downloads. */
  readonly streamManager?: StreamManager;
  /** A connection has opened, and its bootstraps are done. */
  channelActive?(client: TransportClient): Awaitable<unknown>;
  /** A connection has closed, with `error` unless it closed in order. */
  channelInactive?(client: TransportClient, error?: ConnectionError): Awaitable<unknown>;
}

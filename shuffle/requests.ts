// What a server over a block store and the shuffle service do alike with a request.

import { ProtocolError } from "../protocol/protocol_error.ts";
import {
  type BlockMessage,
  decodeBlockMessage,
  encodeBlockMessage,
} from "../protocol/spark/block_messages.ts";
import { RpcError } from "../transport/errors.ts";
import type { Chunk, StreamManager } from "../transport/stream_manager.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import type { BlockId } from "./block_ids.ts";

/** Decodes a request, which may only name the application that its client has proved to be. */
export function readRequest(body: Uint8Array, { identity }: TransportClient): BlockMessage {
  try {
    const message = decodeBlockMessage(body);
    if (identity === undefined || !("appId" in message) || message.appId === identity) {
      return message;
    }
    throw new RpcError(`Client for ${identity} not authorized for application ${message.appId}.`, {
      code: "forbidden",
    });
  } catch (error) {
    throw error instanceof ProtocolError ? new RpcError(error.message) : error;
  }
}

/** Gives the StreamHandle of `ids`. Each is read when it is fetched, and fails on its own. */
export function openBlocks(
  streams: StreamManager,
  owner: TransportClient,
  ids: readonly BlockId[],
  read: (id: BlockId) => Chunk,
): Uint8Array {
  let index = 0;
  // A generator would end with the first block that throws.
  const chunks = { [Symbol.iterator]: () => ({ next: () => ({ value: read(ids[index++]) }) }) };
  const streamId = streams.registerChunks(chunks, { owner, count: ids.length });
  return encodeBlockMessage({ type: "StreamHandle", streamId, numChunks: ids.length });
}

export function unexpected({ type }: BlockMessage): RpcError {
  return new RpcError(`Unexpected message: ${type}`, { code: "unsupported" });
}

// What a server over a block store and the shuffle service do alike with a request.

import { ProtocolError } from "../protocol/protocol_error.ts";
import {
  BLOCK_MESSAGES,
  type BlockMessage,
  decodeBlockMessage,
  encodeBlockMessage,
} from "../protocol/spark/block_messages.ts";
import { RpcError } from "../transport/errors.ts";
import type { Chunk, StreamManager } from "../transport/stream_manager.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import type { BlockId } from "./block_ids.ts";

/** Room for half a million blocks. Decoded, a list takes many times its size. */
const MAX_REQUEST_BYTES = 8 * 1024 * 1024;

/** Decodes a request, which may only name the application that its client has proved to be. */
export function readRequest(body: Uint8Array, { identity }: TransportClient): BlockMessage {
  if (body.length > MAX_REQUEST_BYTES && body[0] !== BLOCK_MESSAGES.UploadBlock.id) {
    throw new RpcError(
      `A request may have ${MAX_REQUEST_BYTES} bytes; ask for fewer blocks at once`,
    );
  }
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
  // No last chunk would ever end an empty stream.
  const streamId = ids.length === 0
    ? 0n
    : streams.registerChunks(chunks, { owner, count: ids.length });
  return encodeBlockMessage({ type: "StreamHandle", streamId, numChunks: ids.length });
}

export function unexpected({ type }: BlockMessage): RpcError {
  return new RpcError(`Unexpected message: ${type}`, { code: "unsupported" });
}

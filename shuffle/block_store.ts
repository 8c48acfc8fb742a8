import { type Payload, toSource } from "../transport/payload.ts";
import type { ByteSource } from "../transport/payload.ts";
import type { RpcHandler } from "../transport/rpc_handler.ts";
import { StreamManager } from "../transport/stream_manager.ts";
import type { Awaitable } from "../transport/waiting.ts";
import { blocksOf, nameOf } from "./block_ids.ts";
import { openBlocks, readRequest, unexpected } from "./requests.ts";

/** Who asks for a block. */
export interface BlockCaller {
  /** The application that the client has proved to be, if authentication is on. */
  readonly identity: unknown;
  /** As the request names it. A streamed upload names none. */
  readonly appId?: string;
  /** As the request names it. A streamed upload names none. */
  readonly execId?: string;
}

/** Where a block server's blocks are. Throw an `RpcError` to tell the client why not. */
export interface BlockStore {
  /** A block, or `undefined` if there is none. */
  get(blockId: string, caller: BlockCaller): Awaitable<Payload | undefined>;
  /** Takes an upload, whose stream fails if it is cut short. Without this, uploads are refused. */
  put?(
    blockId: string,
    data: ByteSource,
    upload: BlockCaller & { readonly metadata: Uint8Array },
  ): Awaitable<unknown>;
}

/** Answers fetches and uploads from `store`, as an executor's own block server does. */
export function blockHandler(store: BlockStore): RpcHandler {
  const streamManager = new StreamManager();
  return {
    streamManager,

    async receive(body, client) {
      const message = readRequest(body, client);
      if (!("execId" in message)) throw unexpected(message);
      const caller = { identity: client.identity, appId: message.appId, execId: message.execId };
      if (message.type === "OpenBlocks" || message.type === "FetchShuffleBlocks") {
        return openBlocks(
          streamManager,
          client,
          blocksOf(message),
          (id) => store.get(nameOf(id), caller),
        );
      }
      if (message.type !== "UploadBlock" || !store.put) throw unexpected(message);
      const { blockId, blockData, metadata } = message;
      await store.put(blockId, toSource(blockData), { ...caller, metadata });
    },

    async receiveStream(meta, data, client) {
      const message = readRequest(meta, client);
      if (message.type !== "UploadBlockStream" || !store.put) throw unexpected(message);
      const upload = { identity: client.identity, metadata: message.metadata };
      await store.put(message.blockId, { size: data.byteCount, stream: () => data }, upload);
    },
  };
}

import type { TransportConf } from "../conf/transport_conf.ts";
import {
  type BlockMessage,
  CORRUPTION_CAUSES,
  encodeBlockMessage,
} from "../protocol/spark/block_messages.ts";
import type { ListenOptions } from "../transport/carriers/listener.ts";
import { RpcError } from "../transport/errors.ts";
import type { Payload } from "../transport/payload.ts";
import type { Reply, RpcHandler } from "../transport/rpc_handler.ts";
import { StreamManager } from "../transport/stream_manager.ts";
import type { Ask } from "../transport/threads/thread.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import { TransportContext, type TransportContextOptions } from "../transport/transport_context.ts";
import type { TransportServer } from "../transport/transport_server.ts";
import { BlockFile, checkFileName, locate } from "./block_file.ts";
import { type BlockId, blocksOf, parseBlockId } from "./block_ids.ts";
import { BlockReader } from "./block_reader.ts";
import { diagnose } from "./diagnosis.ts";
import { MapOutputs } from "./map_outputs.ts";
import { keyOf, type News, type Registration, type Request } from "./registry.ts";
import { openBlocks, readRequest, unexpected } from "./requests.ts";
import type { ShuffleMetrics } from "./shuffle_service.ts";

/** Answers what executors and drivers ask of a shuffle service. Spark's `ExternalBlockHandler`. */
export class ShuffleHandler implements RpcHandler {
  readonly streamManager: StreamManager = new StreamManager();
  readonly #outputs = new MapOutputs();
  readonly #served = { blocks: 0, bytes: 0, failures: 0 };
  readonly #reader = new BlockReader();
  readonly #executors: Map<string, Registration>;
  readonly #ask: Ask<Request>;

  /** `ask` leads to the registry, which has had `executors` so far. */
  constructor(executors: readonly Registration[], ask: Ask<Request>) {
    this.#executors = new Map(executors.map((executor) => [keyOf(executor), executor]));
    this.#ask = ask;
    this.streamManager.chunkSent = (bytes) => this.#reader.release(bytes);
  }

  get metrics(): Omit<ShuffleMetrics, "connections"> {
    return {
      ...this.#served,
      executors: this.#executors.size,
      openStreams: this.streamManager.chunkStreamCount,
      openOutputs: this.#outputs.size,
    };
  }

  listen(
    conf: TransportConf,
    where: ListenOptions,
    options: TransportContextOptions,
  ): Promise<TransportServer> {
    return new TransportContext(conf, this, { ...options, closeIdleConnections: true })
      .createServer(where);
  }

  hear(news: News): void {
    if (news.type === "blocksRemoved") this.closeFiles();
    else if (news.type === "dropped") this.#executors.delete(keyOf(news.executor));
    else this.#executors.set(keyOf(news.executor), news.executor);
  }

  closeFiles(): void {
    this.#outputs.clear();
  }

  receive(body: Uint8Array, client: TransportClient): Reply {
    const message = readRequest(body, client);
    switch (message.type) {
      case "FetchShuffleBlocks":
        return this.#open(message, blocksOf(message), client);
      case "OpenBlocks":
        if (message.blockIds.length === 0) throw new RpcError("Cannot open no blocks");
        return this.#open(message, message.blockIds.map(toServable), client);
      case "RegisterExecutor":
        return this.#ask({
          type: "register",
          executor: message,
          isExclusive: client.identity !== undefined,
        });
      case "RemoveBlocks":
        return this.#remove(message);
      case "GetLocalDirsForExecutors":
        return this.#localDirs(message);
      case "DiagnoseCorruption":
        return diagnose(this.#executor(message.appId, message.execId), message).then((cause) =>
          encodeBlockMessage({ type: "CorruptionCause", cause: CORRUPTION_CAUSES.indexOf(cause) })
        );
      case "FinalizeShuffleMerge":
      case "FetchShuffleBlockChunks":
      case "RemoveShuffleMerge":
        throw noMerge();
      default:
        throw unexpected(message);
    }
  }

  receiveStream(meta: Uint8Array, _: unknown, client: TransportClient): never {
    const message = readRequest(meta, client);
    throw message.type === "PushBlockStream" ? noMerge() : unexpected(message);
  }

  receiveMergedBlockMeta(): never {
    throw noMerge();
  }

  #executor(appId: string, execId: string): Registration {
    const executor = this.#executors.get(keyOf({ appId, execId }));
    if (executor) return executor;
    throw new RpcError(`Executor is not registered (appId=${appId}, execId=${execId})`);
  }

  /** As in Spark, opening checks nothing, and it is the chunks that fail. */
  #open(
    { appId, execId }: { appId: string; execId: string },
    ids: readonly BlockId[],
    client: TransportClient,
  ): Uint8Array {
    let executor: Registration | undefined;
    return openBlocks(this.streamManager, client, ids, (id) => {
      let block: Payload | undefined;
      try {
        return block = this.#read(executor ??= this.#executor(appId, execId), id);
      } finally {
        this.#served[block ? "blocks" : "failures"]++;
        this.#served.bytes += block instanceof Uint8Array ? block.length : block?.size ?? 0;
      }
    });
  }

  #read(executor: Registration, id: BlockId): Payload | undefined {
    if (typeof id !== "string") {
      const output = this.#outputs.get(executor, id);
      const [offset, size] = output.rangeOf(id);
      return this.#reader.read(output.data, offset, size);
    }
    const path = locate(executor, id);
    using file = path === undefined ? undefined : new BlockFile(path);
    return file && this.#reader.read(file, 0, file.size);
  }

  async #remove({ appId, execId, blockIds }: BlockMessage<"RemoveBlocks">): Promise<Uint8Array> {
    const executor = this.#executor(appId, execId);
    blockIds.forEach(checkFileName);
    let numRemovedBlocks = 0;
    for (const name of blockIds) {
      const path = locate(executor, name);
      if (path) numRemovedBlocks += await Deno.remove(path).then(() => 1, () => 0);
    }
    if (numRemovedBlocks > 0) await this.#ask({ type: "blocksRemoved" });
    return encodeBlockMessage({ type: "BlocksRemoved", numRemovedBlocks });
  }

  #localDirs({ appId, execIds }: BlockMessage<"GetLocalDirsForExecutors">): Uint8Array {
    if (new Set(execIds).size < execIds.length) throw new RpcError("An executor id is repeated");
    const dirs = execIds.map((execId) => this.#executor(appId, execId).givenDirs);
    return encodeBlockMessage({
      type: "LocalDirsForExecutors",
      execIds,
      numLocalDirsByExec: dirs.map(({ length }) => length),
      allLocalDirs: dirs.flat(),
    });
  }
}

function toServable(name: string): BlockId {
  const id = parseBlockId(name);
  if (typeof id !== "string" || /^rdd_\d+_\d+$/.test(id)) return id;
  if (id.startsWith("shuffleChunk_")) throw noMerge();
  throw new RpcError(`Unexpected block id format: ${id.slice(0, 255)}`);
}

/** Push-based shuffle is refused in the words of the stock service, which has it off by default. */
function noMerge(): RpcError {
  return new RpcError("Cannot handle shuffle block merge", { code: "unsupported" });
}

import type { ConfigSource } from "../conf/config_provider.ts";
import { readSetting, size } from "../conf/setting.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import { ProtocolError } from "../protocol/protocol_error.ts";
import {
  type BlockMessage,
  type BlockMessageType,
  decodeBlockMessage,
  encodeBlockMessage,
} from "../protocol/spark/block_messages.ts";
import { SPARK_USER } from "../transport/auth/spark_auth.ts";
import type { Address } from "../transport/carriers/address.ts";
import type { ListenOptions } from "../transport/carriers/listener.ts";
import type { TransportClientFactory } from "../transport/client_factory.ts";
import { ConnectionError, RpcError } from "../transport/errors.ts";
import type { ErrorListener } from "../transport/failures.ts";
import { closeSource, type Payload } from "../transport/payload.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import { type SecurityOptions, TransportContext } from "../transport/transport_context.ts";
import type { TransportServer } from "../transport/transport_server.ts";
import { ignore, sleepUntil, type WaitOptions, within } from "../transport/waiting.ts";
import { opening } from "./block_ids.ts";
import { blockHandler, type BlockStore } from "./block_store.ts";
import { type FetchRequest, planFetch, type WantedBlock } from "./fetch_plan.ts";
import { FetchedBlock, gather } from "./fetched_block.ts";
import type { ExecutorDirs } from "./paths.ts";

/** Options of {@linkcode BlockTransferService}. */
export interface BlockTransferOptions extends SecurityOptions {
  /** Settings, under Spark's keys for the module `shuffle`. */
  conf?: ConfigSource;
  /** Hears of a store's errors and of peers' bad bytes. The default logs them. */
  onError?: ErrorListener;
}

/** Options of {@linkcode BlockTransferService.uploadBlock}. */
export interface UploadOptions extends WaitOptions {
  /** For the store. A Spark executor wants a serialized storage level and class tag here. */
  metadata?: Uint8Array;
}

const MIB = 1024 * 1024;
const MAX_UNSTREAMED_UPLOAD_BYTES = MIB;

/** Fetches, uploads and serves the blocks of one application. See docs/shuffle.md. */
export class BlockTransferService implements AsyncDisposable {
  readonly #conf: TransportConf;
  readonly #options: BlockTransferOptions;
  readonly #appId: string;
  readonly #context: TransportContext;
  readonly #pool: TransportClientFactory;
  readonly #maxBytesInFlight: number;
  readonly #closing = new AbortController();

  /** It dials a peer when a call first needs one. */
  constructor(options: BlockTransferOptions = {}) {
    const conf = this.#conf = new TransportConf("shuffle", options.conf);
    this.#options = options;
    this.#appId = options.appId ?? SPARK_USER;
    this.#context = new TransportContext(conf, {}, options);
    this.#pool = this.#context.createClientFactory();
    const mebibytes = (text: string) => size(1)(text.replace(/^\s*(\d+)\s*$/, "$1m"));
    this.#maxBytesInFlight = readSetting(conf, "spark.reducer.maxSizeInFlight", mebibytes) ??
      48 * MIB;
  }

  /** Serves a store until the caller closes the server. Deno only. */
  createServer(store: BlockStore, where?: ListenOptions): Promise<TransportServer> {
    return new TransportContext(this.#conf, blockHandler(store), this.#options).createServer(where);
  }

  /**
   * Gives each of an executor's blocks once, in the order asked for, and fetches ahead up to
   * `spark.reducer.maxSizeInFlight`. After a lost connection it asks again for what is missing.
   */
  async *fetchBlocks(
    address: Address,
    execId: string,
    blocks: Iterable<WantedBlock>,
    options: Pick<WaitOptions, "signal"> = {},
  ): AsyncGenerator<FetchedBlock, void> {
    if (typeof blocks === "string") throw new TypeError(`Cannot fetch ${blocks}: expected a list`);
    const left = new AbortController();
    const signal = AbortSignal.any([
      left.signal,
      this.#closing.signal,
      options.signal ?? left.signal,
    ]);
    const plan = planFetch(blocks, this.#maxBytesInFlight, this.#conf.maxFrameBytes / 2);
    const flying: { bytes: number; arrived: FetchedBlock[]; done: Promise<void> }[] = [];
    // Leaving a stream midway closes its connection, which others must not be using.
    const ownPool = this.#context.createClientFactory();
    let bytesInFlight = 0;
    try {
      for (let { value: next } = plan.next(); next || flying.length > 0;) {
        if (next && (flying.length === 0 || bytesInFlight + next.bytes <= this.#maxBytesInFlight)) {
          const arrived: FetchedBlock[] = [];
          const pool = next.memoryBytes === undefined ? this.#pool : ownPool;
          const done = this.#fetch(pool, address, execId, next, arrived, signal);
          done.catch(ignore); // It is awaited in its turn.
          flying.push({ bytes: next.bytes, arrived, done });
          bytesInFlight += next.bytes;
          next = plan.next().value;
          continue;
        }
        const { arrived, done } = flying[0];
        await within("Fetching", { signal }, () => done.catch(ignore));
        for (let i = 0; arrived[i]; i++) {
          signal.throwIfAborted();
          yield arrived[i];
          arrived[i].release();
        }
        await done;
        bytesInFlight -= flying.shift()!.bytes;
      }
    } finally {
      left.abort();
      for (const { arrived, done } of flying) {
        done.catch(ignore).then(() => arrived.forEach((block) => block.release()));
      }
      await ownPool.close({ signal });
    }
  }

  /** Gives a block to a block server. It is not retried, since it may have been stored. */
  async uploadBlock(
    address: Address,
    execId: string,
    blockId: string,
    data: Payload,
    { metadata = new Uint8Array(0), ...wait }: UploadOptions = {},
  ): Promise<void> {
    const client = await this.#pool.createClient(address, wait).catch((error) => {
      if (!(data instanceof Uint8Array)) closeSource(data);
      throw error;
    });
    const block = { appId: this.#appId, execId, blockId, metadata };
    if (data instanceof Uint8Array && data.length <= MAX_UNSTREAMED_UPLOAD_BYTES) {
      await client.sendRpc(
        encodeBlockMessage({ type: "UploadBlock", ...block, blockData: data }),
        wait,
      );
    } else {
      await client.uploadStream(
        encodeBlockMessage({ type: "UploadBlockStream", ...block }),
        data,
        wait,
      );
    }
  }

  /** Tells a shuffle service where an executor's files are. */
  async registerExecutor(
    address: Address,
    execId: string,
    dirs: ExecutorDirs,
    wait?: WaitOptions,
  ): Promise<void> {
    const client = await this.#pool.createClient(address, wait);
    const shuffleManager = "org.apache.spark.shuffle.sort.SortShuffleManager";
    const executor = { ...dirs, appId: this.#appId, execId, shuffleManager };
    await client.sendRpc(encodeBlockMessage({ ...executor, type: "RegisterExecutor" }), wait);
  }

  /** Has a shuffle service delete files, such as `rdd_1_2`, and gives how many there were. */
  async removeBlocks(
    address: Address,
    execId: string,
    blockIds: readonly string[],
    wait?: WaitOptions,
  ): Promise<number> {
    const client = await this.#pool.createClient(address, wait);
    const request = { type: "RemoveBlocks", appId: this.#appId, execId, blockIds } as const;
    return (await ask(client, request, "BlocksRemoved", wait)).numRemovedBlocks;
  }

  /** Ends the fetches under way, and closes the connections that it has dialled. */
  close(options?: WaitOptions): Promise<void> {
    this.#closing.abort(new ConnectionError("The block transfer service is closed"));
    return this.#pool.close(options);
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Fills in `arrived`, each block at its place in the request. */
  async #fetch(
    pool: TransportClientFactory,
    address: Address,
    execId: string,
    { blocks, memoryBytes }: FetchRequest,
    arrived: FetchedBlock[],
    signal: AbortSignal,
  ): Promise<void> {
    for (let retries = 0;; retries++) {
      try {
        const missing = [...blocks.keys()].filter((i) => !arrived[i]);
        const client = await pool.createClient(address, { signal, fastFail: true });
        const request = opening(this.#appId, execId, missing.map((i) => blocks[i].id));
        const { streamId, numChunks } = await ask(client, request, "StreamHandle");
        if (numChunks !== missing.length) {
          throw new ProtocolError(
            `Asked for ${missing.length} blocks, and the peer has opened ${numChunks}`,
          );
        }
        const results = await Promise.allSettled(missing.map(async (i, chunk) => {
          const data = memoryBytes === undefined
            ? await client.fetchChunk(streamId, chunk)
            : await gather(await client.stream(`${streamId}_${chunk}`, { signal }), memoryBytes);
          arrived[i] = new FetchedBlock(blocks[i].name, data);
        }));
        const at = results.findIndex(({ status }) => status === "rejected");
        if (at < 0) return;
        throw about(blocks[missing[at]].name, (results[at] as PromiseRejectedResult).reason);
      } catch (error) {
        if (!(error instanceof ConnectionError) || retries >= this.#conf.maxIORetries) throw error;
        await sleepUntil(performance.now() + this.#conf.ioRetryWaitTimeMs, signal);
      }
    }
  }
}

async function ask<Type extends BlockMessageType>(
  client: TransportClient,
  request: BlockMessage,
  expected: Type,
  wait?: WaitOptions,
): Promise<BlockMessage<Type>> {
  const answer = decodeBlockMessage(await client.sendRpc(encodeBlockMessage(request), wait));
  if (answer.type === expected) return answer as BlockMessage & BlockMessage<Type>;
  throw new ProtocolError(`Expected a ${expected}, and the peer has sent a ${answer.type}`);
}

function about(blockId: string, cause: unknown): unknown {
  if (!(cause instanceof RpcError)) return cause;
  const { message, code, data } = cause;
  return new RpcError(`Cannot fetch ${blockId}: ${message}`, { code, data, cause });
}

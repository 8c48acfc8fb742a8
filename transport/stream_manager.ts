import { RpcError } from "./errors.ts";
import { openFile, openFileWithin } from "./files.ts";
import { closeSource, type Payload, toSource } from "./payload.ts";
import type { TransportClient } from "./transport_client.ts";
import { type Awaitable, ignore } from "./waiting.ts";

/** A chunk of a stream. `undefined` makes its fetch fail with "Chunk was not found". */
export type Chunk = Awaitable<Payload | undefined>;

interface ChunkStream {
  readonly chunks: Iterator<Chunk>;
  readonly count: number;
  /** Whether the chunks exist already, and so must be closed if they are never fetched. */
  readonly isEager: boolean;
  readonly owner: TransportClient | undefined;
  nextIndex: number;
  /** `nextIndex` at the last look for abandoned streams. */
  seenIndex: number;
}

interface Owned {
  readonly ids: Set<bigint>;
  chunkCount: number;
}

const MAX_STREAMS_PER_CONNECTION = 65_536;
const MAX_CHUNKS_PER_CONNECTION = 2 ** 20;

/** How long an owner's stream may go unfetched, at least, before a new one pushes it out. */
const ABANDONED_MS = 10 * 60_000;

/** Whether a stream id is `STREAMID_INDEX`, which names one chunk of a chunk stream. */
export function isChunkId(streamId: string): boolean {
  return /^\d{1,19}_\d{1,10}$/.test(streamId);
}

/**
 * What peers may download: named streams, directories of files, and streams of chunks. To serve
 * from elsewhere, override {@linkcode openStream} or {@linkcode getChunk}.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { memoryPair, TransportConf, TransportContext } from "../mod.ts";
 * const streamManager = new StreamManager();
 * streamManager.registerStream("/greeting", () => new Blob(["hello"]));
 * const context = new TransportContext(new TransportConf("rpc"), { streamManager });
 * const [near, far] = memoryPair().map((carrier) => context.initializePipeline(carrier));
 * assertEquals(await new Response(await near.stream("/greeting")).text(), "hello");
 * await Promise.all([near.close(), far.close()]);
 * ```
 */
export class StreamManager {
  /** Chunks handed to a connection and not yet written. The transport keeps the count. */
  chunksBeingTransferred = 0;

  /** Hears that a chunk's bytes are written, or never will be, so their buffer can be used again. */
  chunkSent: ((bytes: Uint8Array) => void) | undefined;

  readonly #named = new Map<string, (client: TransportClient) => Chunk>();
  readonly #directories = new Map<string, string>();
  readonly #streams = new Map<bigint, ChunkStream>();
  readonly #streamsOf = new Map<TransportClient, Owned>();
  #nextId: bigint | undefined;
  #lastSweep = performance.now();

  /** How many chunk streams are open. */
  get chunkStreamCount(): number {
    return this.#streams.size;
  }

  /** Serves what `open` gives under `streamId`, whose leading slash is optional. */
  registerStream(streamId: string, open: (client: TransportClient) => Chunk): void {
    this.#named.set(unrooted(streamId), open);
  }

  /** Serves one file under `streamId`. Deno only. */
  registerFile(streamId: string, path: string | URL): void {
    const file = Deno.realPathSync(path);
    this.registerStream(streamId, () => openFile(file));
  }

  /**
   * Serves the files in a directory as `PREFIX/PATH`. Nothing outside it is reachable, by `..` or
   * through a symbolic link. Deno only.
   */
  registerDirectory(prefix: string, directory: string | URL): void {
    const root = Deno.realPathSync(directory);
    if (!Deno.statSync(root).isDirectory) {
      throw new TypeError(`Cannot serve ${directory}: it is not a directory`);
    }
    this.#directories.set(unrooted(prefix.replace(/\/?$/, "/")), root);
  }

  /**
   * Opens a stream of chunks, and gives the id to fetch them by: in order, each once. It ends with
   * its last chunk, or when `owner` closes or leaves it for over ten minutes.
   * If `owner` has an identity, no other can fetch from it.
   * A lazy iterable, such as a generator, needs its `count`.
   */
  registerChunks(
    chunks: Iterable<Chunk>,
    { owner, count = (chunks as Chunk[]).length }: { owner?: TransportClient; count?: number } = {},
  ): bigint {
    if (!Number.isInteger(count)) throw new TypeError("Cannot register chunks without a count");
    // As in Spark, a random start makes an id from before a restart unlikely to match.
    this.#nextId ??= BigInt(crypto.getRandomValues(new Uint32Array(1))[0] >>> 1) * 1000n;
    const streamId = this.#nextId++;
    this.#dropAbandoned();
    if (owner) this.#assign(streamId, count, owner);
    this.#streams.set(streamId, {
      chunks: chunks[Symbol.iterator](),
      count,
      isEager: Array.isArray(chunks),
      owner,
      nextIndex: 0,
      seenIndex: -1,
    });
    return streamId;
  }

  /** Answers a chunk fetch. The failures' texts are those of Spark's `OneForOneStreamManager`. */
  getChunk(streamId: bigint, chunkIndex: number, client: TransportClient): Chunk {
    const stream = this.#streams.get(streamId);
    const identity = stream?.owner?.identity;
    if (!stream || (identity !== undefined && identity !== client.identity)) {
      throw new RpcError(`Requested chunk not available since streamId ${streamId} is closed`);
    }
    if (chunkIndex !== stream.nextIndex) {
      throw new RpcError(
        `Received out-of-order chunk index ${chunkIndex} (expected ${stream.nextIndex})`,
      );
    }
    try {
      stream.nextIndex++;
      const next = chunkIndex < stream.count ? stream.chunks.next() : undefined;
      if (!next || next.done) throw new RpcError(`Requested chunk index beyond end ${chunkIndex}`);
      return next.value;
    } finally {
      if (stream.nextIndex >= stream.count) this.#end(streamId);
    }
  }

  /** Answers a stream request. `undefined` means that there is no such stream. */
  openStream(streamId: string, client: TransportClient): Chunk {
    const name = unrooted(streamId);
    const open = this.#named.get(name);
    if (open) return open(client);
    if (isChunkId(streamId)) {
      const [id, index] = streamId.split("_");
      return this.getChunk(BigInt(id), Number(index), client);
    }
    const [prefix] = [...this.#directories.keys()].filter((prefix) => name.startsWith(prefix))
      .sort((a, b) => b.length - a.length);
    if (prefix === undefined) return undefined;
    return openFileWithin(this.#directories.get(prefix)!, name.slice(prefix.length));
  }

  #dropAbandoned(): void {
    if (performance.now() - this.#lastSweep < ABANDONED_MS) return;
    this.#lastSweep = performance.now();
    for (const [id, stream] of this.#streams) {
      if (stream.owner && stream.seenIndex === stream.nextIndex) this.#end(id);
      stream.seenIndex = stream.nextIndex;
    }
  }

  #assign(streamId: bigint, count: number, owner: TransportClient): void {
    let owned = this.#streamsOf.get(owner);
    if (!owned) {
      this.#streamsOf.set(owner, owned = { ids: new Set(), chunkCount: 0 });
      owner.closed.then(() => {
        for (const id of owned!.ids) this.#end(id);
        this.#streamsOf.delete(owner);
      });
    }
    if (
      owned.ids.size >= MAX_STREAMS_PER_CONNECTION ||
      owned.chunkCount + count > MAX_CHUNKS_PER_CONNECTION
    ) {
      throw new RpcError(
        `A connection may have ${MAX_STREAMS_PER_CONNECTION} streams open, with ${MAX_CHUNKS_PER_CONNECTION} chunks in all`,
      );
    }
    owned.ids.add(streamId);
    owned.chunkCount += count;
  }

  #end(streamId: bigint): void {
    const { owner, chunks, count, isEager } = this.#streams.get(streamId)!;
    this.#streams.delete(streamId);
    const owned = owner && this.#streamsOf.get(owner);
    if (owned?.ids.delete(streamId)) owned.chunkCount -= count;
    for (let next; isEager && !(next = chunks.next()).done;) {
      if (next.value instanceof Uint8Array) continue;
      Promise.resolve(next.value).then((chunk) => chunk && closeSource(toSource(chunk))).catch(
        ignore,
      );
    }
    try {
      chunks.return?.();
    } catch {
      // The stream is over, and a generator's failed clean-up has nobody to tell.
    }
  }
}

function unrooted(streamId: string): string {
  return streamId.replace(/^\//, "");
}

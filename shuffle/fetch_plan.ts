import { type BlockId, formOf, parseBlockId } from "./block_ids.ts";

/** A block's name, or that and its size in bytes, which may be an estimate. */
export type WantedBlock = string | { readonly id: string; readonly size?: number };

/** Blocks that one message opens, and that are then all asked for at once. */
export interface FetchRequest {
  readonly blocks: { readonly name: string; readonly id: BlockId }[];
  /** Set if they come as streams: how much of each may stay in memory. */
  readonly memoryBytes: number | undefined;
  /** What it counts as in flight. */
  bytes: number;
}

/** As in Spark, a request is a fifth of the limit, so that the next ones are already under way. */
const REQUESTS_IN_FLIGHT = 5;
const MAX_BLOCKS_PER_REQUEST = 1024;
/** However small its blocks, a request counts as this share, which bounds the open streams. */
const MIN_SHARE = 1 / 256;
const STREAMED_MEMORY_BYTES = 4 * 1024 * 1024;

/** Cuts the blocks into requests, in their own order. One over `maxChunkBytes` becomes a stream. */
export function* planFetch(
  wanted: Iterable<WantedBlock>,
  maxBytesInFlight: number,
  maxChunkBytes: number,
): Generator<FetchRequest> {
  let request: FetchRequest | undefined;
  const finished = (it: FetchRequest) => ({
    ...it,
    bytes: Math.max(it.bytes, maxBytesInFlight * MIN_SHARE),
  });
  for (const block of wanted) {
    const { id: name, size = Infinity } = typeof block === "string" ? { id: block } : block;
    if (typeof name !== "string" || !(size >= 0)) {
      throw new TypeError("Cannot fetch a block: expected its name, or { id, size }");
    }
    const id = parseBlockId(name);
    const isStream = size > Math.min(maxBytesInFlight, maxChunkBytes);
    const memoryBytes = isStream ? Math.min(STREAMED_MEMORY_BYTES, maxBytesInFlight) : undefined;
    const bytes = memoryBytes ?? size;
    const fits = request && request.memoryBytes === memoryBytes &&
      formOf(request.blocks[0].id) === formOf(id) &&
      request.blocks.length < MAX_BLOCKS_PER_REQUEST &&
      request.bytes + bytes <= maxBytesInFlight / REQUESTS_IN_FLIGHT;
    if (request && !fits) yield finished(request);
    if (!request || !fits) request = { blocks: [], memoryBytes, bytes: 0 };
    request.blocks.push({ name, id });
    request.bytes += bytes;
  }
  if (request) yield finished(request);
}

import type { BlockMessage } from "../protocol/spark/block_messages.ts";
import { RpcError } from "../transport/errors.ts";

/** The output of one map task for one reducer, or with `end` for all of those in `[start, end)`. */
export interface ShuffleBlock {
  readonly shuffleId: number;
  readonly mapId: bigint;
  readonly start: number;
  readonly end: number | undefined;
}

/** A block by its name, or a shuffle block that has been spared one. */
export type BlockId = string | ShuffleBlock;

type Opening = BlockMessage<"OpenBlocks" | "FetchShuffleBlocks">;

/** Reads `shuffle_S_M_R` and `shuffle_S_M_START_END`. Any other name stays as it is. */
export function parseBlockId(name: string): BlockId {
  const [, shuffle, map, start, end] = /^shuffle_(\d+)_(\d+)_(\d+)(?:_(\d+))?$/.exec(name) ?? [];
  if (!shuffle || Math.max(+shuffle, +start, +(end ?? 0)) >= 2 ** 31) return name;
  if (BigInt(map) >= 2n ** 63n) return name;
  return { shuffleId: +shuffle, mapId: BigInt(map), start: +start, end: end ? +end : undefined };
}

export function nameOf(id: BlockId): string {
  if (typeof id === "string") return id;
  return `shuffle_${id.shuffleId}_${id.mapId}_${id.start}${
    id.end === undefined ? "" : `_${id.end}`
  }`;
}

/** Blocks of the same form can be opened with one message. */
export function formOf(id: BlockId): string {
  return typeof id === "string" ? "named" : `${id.shuffleId} ${id.end === undefined}`;
}

/** The message whose chunks are `ids`, which are of one form, in their own order. */
export function opening(appId: string, execId: string, ids: readonly BlockId[]): Opening {
  const [first] = ids;
  if (typeof first === "string") {
    return { type: "OpenBlocks", appId, execId, blockIds: ids.map(nameOf) };
  }
  const [mapIds, reduceIds] = [[] as bigint[], [] as number[][]];
  // Only neighbours share an entry: gathering each map's blocks would reorder the chunks.
  for (const { mapId, start, end } of ids as ShuffleBlock[]) {
    if (end === undefined && mapIds.at(-1) === mapId) {
      reduceIds.at(-1)!.push(start);
    } else {
      mapIds.push(mapId);
      reduceIds.push(end === undefined ? [start] : [start, end]);
    }
  }
  const [shuffleId, batchFetchEnabled] = [first.shuffleId, first.end !== undefined];
  return {
    type: "FetchShuffleBlocks",
    appId,
    execId,
    shuffleId,
    mapIds,
    reduceIds,
    batchFetchEnabled,
  };
}

/** The inverse of {@linkcode opening}. */
export function blocksOf(message: Opening): readonly BlockId[] {
  if (message.type === "OpenBlocks") return message.blockIds;
  const { shuffleId, mapIds, reduceIds, batchFetchEnabled } = message;
  if (mapIds.length !== reduceIds.length) {
    throw new RpcError(
      `There are ${mapIds.length} map ids and ${reduceIds.length} lists of reduce ids`,
    );
  }
  const blocks: ShuffleBlock[] = [];
  mapIds.forEach((mapId, i) => {
    const ids = reduceIds[i];
    if (!batchFetchEnabled) {
      for (const start of ids) blocks.push({ shuffleId, mapId, start, end: undefined });
    } else if (ids.length === 2) blocks.push({ shuffleId, mapId, start: ids[0], end: ids[1] });
    else throw new RpcError(`A batch is a start and an end, not ${ids.length} reduce ids`);
  });
  return blocks;
}

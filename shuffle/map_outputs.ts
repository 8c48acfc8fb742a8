import { RpcError } from "../transport/errors.ts";
import { Alarm } from "../transport/waiting.ts";
import { BlockFile } from "./block_file.ts";
import type { ShuffleBlock } from "./block_ids.ts";
import type { Registration } from "./registry.ts";

/** Each takes two descriptors. */
export const MAX_OPEN_OUTPUTS = 400;

/** The whole cache is dropped this often, which is how it learns of replaced and deleted files. */
const LIFETIME_MS = 800;

const OFFSETS_PER_PAGE = 1024;
const SCRATCH = /* @__PURE__ */ new DataView(
  /* @__PURE__ */ new ArrayBuffer((OFFSETS_PER_PAGE + 1) * 8),
);

/** A map task's data file, and the index that gives where each partition starts in it. */
export class MapOutput implements Disposable {
  readonly data: BlockFile;
  readonly #index: BlockFile;
  readonly #partitions: number;
  #page: number[] = [];
  #pageNumber = -1;

  constructor(executor: Registration, stem: string) {
    using opened = new DisposableStack();
    const index = this.#index = opened.use(BlockFile.open(executor, `${stem}.index`));
    const data = this.data = opened.use(BlockFile.open(executor, `${stem}.data`));
    this.#partitions = index.size / 8 - 1;
    if (index.size === 0 || index.size % 8 !== 0) {
      throw index.corrupt(`${index.size} bytes are no index`);
    }
    // Spark renames a new index into place, and then its data, so both can be caught out of step.
    if (!index.isCurrent) throw index.corrupt("it is being replaced");
    const expected = this.#offsetOf(this.#partitions);
    if (expected !== data.size) {
      throw data.corrupt(`it has ${data.size} bytes, and its index says ${expected}`);
    }
    opened.move();
  }

  /** Where a block's bytes start in the data, and how many there are. */
  rangeOf({ start, end = start + 1 }: ShuffleBlock): [offset: number, size: number] {
    if (start < 0 || end < start || end > this.#partitions) {
      throw new RpcError(
        `Cannot read partitions [${start}, ${end}): ${this.#index.path} has ${this.#partitions}`,
      );
    }
    const [from, to] = [this.#offsetOf(start), this.#offsetOf(end)];
    if (from <= to && to <= this.data.size) return [from, to - from];
    throw this.#index.corrupt(`it puts partition ${start} from byte ${from} to ${to}`);
  }

  [Symbol.dispose](): void {
    this.#index[Symbol.dispose]();
    this.data[Symbol.dispose]();
  }

  #offsetOf(partition: number): number {
    const pageNumber = Math.floor(partition / OFFSETS_PER_PAGE);
    if (pageNumber !== this.#pageNumber) {
      this.#page = this.#readPage(pageNumber * OFFSETS_PER_PAGE);
      this.#pageNumber = pageNumber;
    }
    return this.#page[partition % OFFSETS_PER_PAGE];
  }

  /** It reads one offset more, so that every neighbouring pair is checked. */
  #readPage(first: number): number[] {
    const count = Math.min(OFFSETS_PER_PAGE, this.#partitions - first) + 1;
    this.#index.read(new Uint8Array(SCRATCH.buffer, 0, count * 8), first * 8);
    const page = new Array<number>(count);
    for (let i = 0; i < count; i++) {
      page[i] = SCRATCH.getInt32(i * 8) * 2 ** 32 + SCRATCH.getUint32(i * 8 + 4);
      if (first + i === 0 ? page[i] === 0 : page[i] >= (i > 0 ? page[i - 1] : 0)) continue;
      throw this.#index.corrupt(`offset ${first + i} is ${page[i]}, which is out of order`);
    }
    return page;
  }
}

/** Keeps the outputs that are being fetched open, for a moment. */
export class MapOutputs {
  readonly #shuffles = new Map<Registration, Map<number, Map<bigint, MapOutput>>>();
  readonly #alarm = new Alarm(() => this.clear());
  /** Closes one entry each, the newest last. */
  readonly #evictions: (() => void)[] = [];

  get size(): number {
    return this.#evictions.length;
  }

  /** The result is valid until the next call, unless its data is held. */
  get(executor: Registration, { shuffleId, mapId }: ShuffleBlock): MapOutput {
    return this.#shuffles.get(executor)?.get(shuffleId)?.get(mapId) ??
      this.#open(executor, shuffleId, mapId);
  }

  clear(): void {
    this.#alarm.clear();
    for (const evict of this.#evictions.splice(0)) evict();
    this.#shuffles.clear();
  }

  #open(executor: Registration, shuffleId: number, mapId: bigint): MapOutput {
    const output = new MapOutput(executor, `shuffle_${shuffleId}_${mapId}_0`);
    // Every reducer goes through all the maps, so dropping the oldest would miss each time.
    if (this.size >= MAX_OPEN_OUTPUTS) this.#evictions.pop()!();
    const maps = this.#shuffles.getOrInsertComputed(executor, () => new Map())
      .getOrInsertComputed(shuffleId, () => new Map());
    maps.set(mapId, output);
    this.#evictions.push(() => {
      maps.delete(mapId);
      output[Symbol.dispose]();
    });
    this.#alarm.ringBy(performance.now() + LIFETIME_MS);
    return output;
  }
}

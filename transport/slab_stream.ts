import type { Bytes } from "../protocol/byte_reader.ts";

/** A socket or a file. */
export interface SlabSource {
  /** Fills some of `into`, and gives the count, or `null` at the end. */
  read(into: Uint8Array): Promise<number | null> | number | null;
  cancel(): void;
}

const MIN_SLAB_BYTES = 4 * 1024;
const MAX_SLAB_BYTES = 1024 * 1024;
const SMALL_READS_TO_SHRINK = 64;

/**
 * A stream that reads many chunks into one buffer, whose size follows the traffic. The buffer is
 * append-only, so a chunk never changes unless its reader calls {@linkcode recycle}.
 */
export class SlabStream extends ReadableStream<Bytes> {
  readonly #slab: Slab;

  constructor(source: SlabSource, expectedBytes = 0) {
    const slab = new Slab(expectedBytes);
    super({
      async pull(output) {
        const count = await source.read(slab.space());
        if (count === null) output.close();
        else output.enqueue(slab.fill(count));
      },
      cancel: () => source.cancel(),
    }, { highWaterMark: 0 });
    this.#slab = slab;
  }

  /** Declares that nobody holds the latest chunk of `stream`, so that its space is used again. */
  static recycle(stream: ReadableStream): void {
    if (#slab in stream) stream.#slab.rewind();
  }
}

class Slab {
  #bytes: Bytes = new Uint8Array(0);
  #size: number;
  #start = 0;
  #end = 0;
  #smallReads = 0;

  constructor(size: number) {
    this.#size = clamp(size);
  }

  space(): Bytes {
    if (this.#bytes.length !== this.#size || this.#end > this.#size / 2) {
      this.#bytes = new Uint8Array(this.#size);
      this.#end = 0;
    }
    this.#start = this.#end;
    return this.#start === 0 ? this.#bytes : this.#bytes.subarray(this.#start);
  }

  fill(count: number): Bytes {
    this.#end = this.#start + count;
    this.#smallReads = count < this.#size / 16 ? this.#smallReads + 1 : 0;
    if (this.#end === this.#size) this.#size = clamp(this.#size * 4);
    else if (this.#smallReads >= SMALL_READS_TO_SHRINK) this.#size = clamp(this.#size >> 2);
    return new Uint8Array(this.#bytes.buffer, this.#start, count);
  }

  rewind(): void {
    this.#end = this.#start;
  }
}

function clamp(size: number): number {
  return Math.min(Math.max(size, MIN_SLAB_BYTES), MAX_SLAB_BYTES);
}

import type { Bytes } from "../../protocol/byte_reader.ts";

const MIN_SLAB_BYTES = 4 * 1024;
const MAX_SLAB_BYTES = 256 * 1024;
const SMALL_READS_TO_SHRINK = 64;

/**
 * A buffer that many reads go into, and whose size follows the traffic. It is append-only, so a
 * chunk never changes unless its reader calls {@linkcode rewind}.
 */
export class Slab {
  #bytes: Bytes = new Uint8Array(0);
  #size = MIN_SLAB_BYTES;
  #start = 0;
  #end = 0;
  #smallReads = 0;

  /** Where the next read goes. */
  space(): Bytes {
    if (this.#bytes.length !== this.#size || this.#end > this.#size / 2) {
      this.#bytes = new Uint8Array(this.#size);
      this.#end = 0;
    }
    this.#start = this.#end;
    return this.#start === 0 ? this.#bytes : this.#bytes.subarray(this.#start);
  }

  /** The chunk that a read of `count` bytes has made. */
  fill(count: number): Bytes {
    this.#end = this.#start + count;
    this.#smallReads = count < this.#size / 16 ? this.#smallReads + 1 : 0;
    if (this.#end === this.#size) this.#size = clamp(this.#size * 4);
    else if (this.#smallReads >= SMALL_READS_TO_SHRINK) this.#size = clamp(this.#size >> 2);
    return new Uint8Array(this.#bytes.buffer, this.#start, count);
  }

  /** Gives up the latest chunk. */
  rewind(): void {
    this.#end = this.#start;
  }
}

function clamp(size: number): number {
  return Math.min(Math.max(size, MIN_SLAB_BYTES), MAX_SLAB_BYTES);
}

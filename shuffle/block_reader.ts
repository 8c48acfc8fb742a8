import type { Bytes } from "../protocol/byte_reader.ts";
import type { ByteSource, Payload } from "../transport/payload.ts";
import { RecyclingStream } from "../transport/recycling_stream.ts";
import type { BlockFile } from "./block_file.ts";

/** A block that fits is read at once, and shares a write with its neighbours. */
const SLAB_BYTES = 1024 * 1024;
/** With this many slabs waiting on slow readers, every block is read only as it is sent. */
const MAX_SLABS = 32;

/** Turns ranges of files into chunks, in buffers that are used again once they are sent. */
export class BlockReader {
  readonly #spare: ArrayBuffer[] = [];
  /** How many unsent blocks lie in each slab. */
  readonly #unsent = new Map<ArrayBufferLike, { count: number }>();
  #current: { slab: ArrayBuffer; used: number; count: number } | undefined;

  /** Give a `Uint8Array` back to {@linkcode release} when it is sent. */
  read(file: BlockFile, offset: number, size: number): Payload {
    const bytes = size <= SLAB_BYTES && this.#lend(size);
    if (!bytes) return this.#source(file, offset, size);
    try {
      return file.read(bytes, offset);
    } catch (error) {
      this.release(bytes);
      throw error;
    }
  }

  release({ buffer }: Uint8Array): void {
    const lent = this.#unsent.get(buffer);
    if (!lent || --lent.count > 0) return;
    if (lent === this.#current) this.#current = undefined;
    this.#unsent.delete(buffer);
    this.#keep(buffer as ArrayBuffer);
  }

  /** A range that is read as it is sent. It holds the file open until it is closed. */
  #source(file: BlockFile, offset: number, size: number): ByteSource {
    const end = offset + size;
    file.checkSize(end); // Once the header has gone, only closing the connection could tell.
    file.hold();
    let slab: ArrayBuffer | undefined;
    let isFree = false;
    const pull = (output: ReadableStreamDefaultController<Bytes>) => {
      if (offset === end) return output.close();
      if (!slab || !isFree) slab = this.#take();
      isFree = false;
      const piece = file.read(new Uint8Array(slab, 0, Math.min(SLAB_BYTES, end - offset)), offset);
      offset += piece.length;
      output.enqueue(piece);
    };
    const close = () => {
      if (slab) this.#keep(slab);
      file[Symbol.dispose]();
    };
    return { size, close, stream: () => new RecyclingStream({ pull }, () => isFree = true) };
  }

  #lend(size: number): Bytes | undefined {
    if (!this.#current || this.#current.used + size > SLAB_BYTES) {
      if (this.#unsent.size >= MAX_SLABS) return undefined;
      this.#current = { slab: this.#take(), used: 0, count: 0 };
      this.#unsent.set(this.#current.slab, this.#current);
    }
    const current = this.#current;
    current.count++;
    return new Uint8Array(current.slab, (current.used += size) - size, size);
  }

  #take(): ArrayBuffer {
    return this.#spare.pop() ?? new ArrayBuffer(SLAB_BYTES);
  }

  #keep(slab: ArrayBuffer): void {
    if (this.#spare.length < MAX_SLABS) this.#spare.push(slab);
  }
}

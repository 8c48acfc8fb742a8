import type { Bytes } from "../protocol/byte_reader.ts";

/**
 * A stream that is spared an allocation for each chunk if its reader hands the chunk back. To any
 * other reader it is an ordinary stream, whose chunks never change.
 */
export class RecyclingStream extends ReadableStream<Bytes> {
  readonly #recycle: () => void;

  constructor(source: UnderlyingDefaultSource<Bytes>, recycle: () => void) {
    super(source, { highWaterMark: 0 });
    this.#recycle = recycle;
  }

  /** Declares that nobody holds the latest chunk of `stream`. Call it once, between reads. */
  static recycle(stream: ReadableStream): void {
    if (#recycle in stream) stream.#recycle();
  }
}

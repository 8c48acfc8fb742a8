import { ByteReader } from "./byte_reader.ts";
import type { Frame } from "./frame_decoder.ts";

/**
 * Turns each batch of frames into a batch of items, with one reader for all. A bundler can drop an
 * unused subclass of this, which it cannot do with one of the global `TransformStream`.
 *
 * @internal
 */
export class DecoderStream<Item> extends TransformStream<readonly Frame[], Item[]> {
  constructor(
    decode: (frames: readonly Frame[], reader: ByteReader) => Item[],
    flush?: () => void,
  ) {
    const reader = new ByteReader();
    super({
      transform(frames, output) {
        const items = decode(frames, reader);
        reader.release();
        if (items.length > 0) output.enqueue(items);
      },
      flush,
    });
  }
}

import { ByteWriter } from "./byte_writer.ts";
import { UNHURRIED } from "./queuing.ts";

/**
 * Turns each batch of items into as few chunks as it can: one, unless a body is large.
 *
 * @internal
 */
export class EncoderStream<Item> extends TransformStream<readonly Item[], Uint8Array> {
  readonly #state: { writer: ByteWriter; chunkCount: number };

  constructor(write: (writer: ByteWriter, item: Item) => void) {
    const state = { writer: new ByteWriter(), chunkCount: 0 };
    super(
      {
        transform(batch, output) {
          for (const item of batch) write(state.writer, item);
          const chunks = state.writer.take();
          state.chunkCount = chunks.length;
          for (const chunk of chunks) output.enqueue(chunk);
        },
      },
      UNHURRIED,
      UNHURRIED,
    );
    this.#state = state;
  }

  /** How many chunks the latest batch became. */
  get chunkCount(): number {
    return this.#state.chunkCount;
  }

  /** Declares that every chunk so far has been read and is done with, to save allocations. */
  recycle(): void {
    this.#state.writer.recycle();
  }
}

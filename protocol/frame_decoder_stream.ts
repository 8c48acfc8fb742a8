import { type Frame, FrameDecoder, type FrameFormat } from "./frame_decoder.ts";
import { UNHURRIED } from "./queuing.ts";
import { sparkFrames } from "./spark/frames.ts";

/**
 * Cuts a byte stream into frames, wherever its chunks break. Each output chunk holds all the
 * frames that one input chunk completed. Bad or truncated input is a `ProtocolError`.
 *
 * @example Spark's length prefix counts its own eight bytes
 * ```ts
 * import { assertEquals } from "@std/assert";
 * const input = ReadableStream.from([Uint8Array.of(0, 0, 0), Uint8Array.of(0, 0, 0, 0, 10, 9, 1)]);
 * const [[frame]] = await Array.fromAsync(input.pipeThrough(new FrameDecoderStream()));
 * assertEquals(frame.end - frame.start, 10);
 * ```
 */
export class FrameDecoderStream extends TransformStream<Uint8Array, Frame[]> {
  /** The format is Spark's unless another is given. */
  constructor(format: FrameFormat = sparkFrames()) {
    const decoder = new FrameDecoder(format);
    super({
      transform(chunk, output) {
        const frames = decoder.push(chunk);
        if (frames.length > 0) output.enqueue(frames);
      },
      flush: () => decoder.end(),
    }, UNHURRIED);
  }
}

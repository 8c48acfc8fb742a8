import type { Bytes } from "./byte_reader.ts";
import { foreignError } from "./prefix.ts";
import { ProtocolError } from "./protocol_error.ts";

/** How a wire format marks off its frames. */
export interface FrameFormat {
  /** The size of the length prefix. */
  readonly prefixBytes: number;
  /** The size of the frame that starts at `start`, with its prefix. Throws if it is not valid. */
  frameBytes(bytes: Uint8Array, start: number): number;
  /** How many unframed bytes follow the frame from `start` to `end`. */
  rawBytesAfter(bytes: Uint8Array, start: number, end: number): number;
}

/** A whole frame with its prefix, or a piece of a raw body: `block` from `start` to `end`. */
export interface Frame {
  /** Shared with neighbouring small frames, since an allocation costs more than a frame. */
  readonly block: Bytes;
  /** The offset of the first byte. */
  readonly start: number;
  /** The offset after the last byte. */
  readonly end: number;
  /** Whether these are unframed bytes, announced by an earlier frame. */
  readonly raw: boolean;
}

/** Small frames of one input share blocks up to this size, which is all that one can pin. */
const BLOCK_BYTES = 32 * 1024;

/** A split frame's buffer is at most this many times what has arrived of it, or one block. */
const GROWTH = 16;

/**
 * Cuts bytes into frames, wherever the input breaks. It copies what it keeps, so the caller may
 * reuse an input as soon as {@linkcode push} returns.
 */
export class FrameDecoder {
  readonly #format: FrameFormat;
  /** Holds a frame that spans inputs: `#filled` bytes of `#size`, which is 0 until it is known. */
  #partial: Bytes | undefined;
  #filled = 0;
  #size = 0;
  #rawBytes = 0;

  constructor(format: FrameFormat) {
    this.#format = format;
  }

  /** The frames that `input` completes. */
  push(input: Uint8Array): Frame[] {
    const frames: Frame[] = [];
    for (let at = 0; at < input.length;) {
      if (this.#rawBytes > 0) at = this.#takeRaw(input, at, frames);
      else if (this.#filled > 0) at = this.#takePartial(input, at, frames);
      else at = this.#takeWhole(input, at, frames);
    }
    return frames;
  }

  /** Throws if the input stopped inside a frame or a raw body. */
  end(): void {
    if (this.#filled > 0) {
      // A TLS alert is shorter than a prefix of Spark's.
      throw foreignError(this.#partial!.subarray(0, 4)) ??
        new ProtocolError(`The input ended ${this.#filled} bytes into a frame`);
    }
    if (this.#rawBytes > 0) {
      throw new ProtocolError(`The input ended ${this.#rawBytes} bytes short of a stream's end`);
    }
  }

  #takeRaw(input: Uint8Array, at: number, frames: Frame[]): number {
    const length = Math.min(this.#rawBytes, input.length - at);
    this.#rawBytes -= length;
    frames.push({ block: copy(input, at, at + length), start: 0, end: length, raw: true });
    return at + length;
  }

  /** Takes one block's worth of frames that lie whole in the input. */
  #takeWhole(input: Uint8Array, at: number, frames: Frame[]): number {
    const format = this.#format;
    const ends: number[] = [];
    let next = at;
    while (this.#rawBytes === 0 && next + format.prefixBytes <= input.length) {
      const end = next + format.frameBytes(input, next);
      if (end > input.length || (next > at && end - at > BLOCK_BYTES)) break;
      this.#rawBytes = format.rawBytesAfter(input, next, end);
      ends.push(end - at);
      next = end;
    }
    if (next === at) return this.#takePartial(input, at, frames);

    const block = copy(input, at, next);
    let start = 0;
    for (const end of ends) {
      frames.push({ block, start, end, raw: false });
      start = end;
    }
    return next;
  }

  /** Adds to the frame that spans inputs: first up to the end of its prefix, then the rest. */
  #takePartial(input: Uint8Array, at: number, frames: Frame[]): number {
    const format = this.#format;
    const wanted = this.#size || format.prefixBytes;
    const length = Math.min(wanted - this.#filled, input.length - at);
    const filled = this.#filled + length;
    let block = this.#partial;
    if (block === undefined || filled > block.length) {
      block = new Uint8Array(Math.min(wanted, Math.max(BLOCK_BYTES, filled * GROWTH)));
      if (this.#partial) block.set(this.#partial.subarray(0, this.#filled));
      this.#partial = block;
    }
    block.set(input.subarray(at, at + length), this.#filled);
    this.#filled = filled;

    if (filled === format.prefixBytes) this.#size = format.frameBytes(block, 0);
    if (filled === this.#size) {
      this.#rawBytes = format.rawBytesAfter(block, 0, filled);
      frames.push({ block, start: 0, end: filled, raw: false });
      this.#partial = undefined;
      this.#filled = this.#size = 0;
    }
    return at + length;
  }
}

// Not `slice`, which is a view when the input is a Node.js Buffer.
function copy(bytes: Uint8Array, start: number, end: number): Bytes {
  return new Uint8Array(end - start === bytes.length ? bytes : bytes.subarray(start, end));
}

/** The unsigned big-endian 32-bit integer at `at`, without the cost of a `DataView`. */
export function u32At(bytes: Uint8Array, at: number): number {
  return (bytes[at] << 24 | bytes[at + 1] << 16 | bytes[at + 2] << 8 | bytes[at + 3]) >>> 0;
}

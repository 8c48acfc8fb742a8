import type { Bytes } from "./byte_reader.ts";

const UTF8 = /* @__PURE__ */ new TextEncoder();
const MIN_BUFFER_BYTES = 256;

/** From this size on, a write of its own costs less than a copy. */
const PASS_THROUGH_BYTES = 256 * 1024;

/**
 * Collects big-endian values, and hands them out as few chunks. Its buffer is append-only, so a
 * chunk never changes unless the owner calls {@linkcode recycle}.
 */
export class ByteWriter {
  #buffer: Bytes = new Uint8Array(0);
  #view = new DataView(this.#buffer.buffer);
  #start = 0;
  #end = 0;
  #chunks: Uint8Array[] = [];

  /** The size of the chunk being written, which is also the offset of the next value in it. */
  get length(): number {
    return this.#end - this.#start;
  }

  u8(value: number): void {
    const at = this.#claim(1);
    this.#buffer[at] = value;
  }

  i32(value: number): void {
    const at = this.#claim(4);
    this.#view.setInt32(at, value);
  }

  i64(value: bigint): void {
    const at = this.#claim(8);
    this.#view.setBigInt64(at, value);
  }

  /** Fills in a length that was not known when its place was written. */
  patchU32(offset: number, value: number): void {
    this.#view.setUint32(this.#start + offset, value);
  }

  bytes(value: Uint8Array): void {
    const at = this.#claim(value.length);
    this.#buffer.set(value, at);
  }

  /** Like {@linkcode bytes}, but a large value becomes a chunk of its own, uncopied. */
  body(value: Uint8Array): void {
    if (value.length < PASS_THROUGH_BYTES) return this.bytes(value);
    this.#cut();
    this.#chunks.push(value);
  }

  /** All that was written since the last call. */
  take(): Uint8Array[] {
    this.#cut();
    const chunks = this.#chunks;
    this.#chunks = [];
    return chunks;
  }

  /** Declares that nobody holds the chunks taken so far, so that their space is used again. */
  recycle(): void {
    this.#start = this.#end = 0;
  }

  #cut(): void {
    if (this.length === 0) return;
    this.#chunks.push(new Uint8Array(this.#view.buffer, this.#start, this.length));
    this.#start = this.#end;
  }

  /** May replace the buffer, so call it before reading `#buffer` or `#view`. */
  #claim(length: number): number {
    if (this.#end + length > this.#buffer.length) this.#grow(length);
    return (this.#end += length) - length;
  }

  #grow(length: number): void {
    const written = this.#buffer.subarray(this.#start, this.#end);
    this.#buffer = new Uint8Array(Math.max(MIN_BUFFER_BYTES, 2 * written.length + length));
    this.#buffer.set(written);
    this.#view = new DataView(this.#buffer.buffer);
    this.#start = 0;
    this.#end = written.length;
  }
}

/** UTF-8 as Java writes it: half a surrogate pair becomes `?`. */
export function encodeUtf8(text: string): Bytes {
  return UTF8.encode(text.isWellFormed() ? text : text.replace(/\p{Surrogate}/gu, "?"));
}

/** Joins chunks into one array of their exact size. */
export function concat(chunks: readonly Uint8Array[]): Bytes {
  const whole = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

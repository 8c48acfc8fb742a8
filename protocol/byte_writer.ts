import type { Bytes } from "./byte_reader.ts";

const UTF8 = /* @__PURE__ */ new TextEncoder();

/** Spare room after a large value, so that a few more bytes do not have it copied again. */
const SLACK_BYTES = 256;

/** From this size on, a write of its own costs less than a copy. */
export const PASS_THROUGH_BYTES = 256 * 1024;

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
  readonly #minBufferBytes: number;

  constructor(minBufferBytes = 256) {
    this.#minBufferBytes = minBufferBytes;
  }

  /** The size of the chunk being written, which is also the offset of the next value in it. */
  get length(): number {
    return this.#end - this.#start;
  }

  u8(value: number): void {
    // Not by `#claim`, so that it is small enough to be inlined everywhere.
    if (this.#end === this.#buffer.length) this.#grow(1);
    this.#buffer[this.#end++] = value;
  }

  i16(value: number): void {
    const at = this.#claim(2);
    this.#view.setInt16(at, value);
  }

  i32(value: number): void {
    const at = this.#claim(4);
    this.#view.setInt32(at, value);
  }

  i64(value: bigint): void {
    const at = this.#claim(8);
    this.#view.setBigInt64(at, value);
  }

  f32(value: number): void {
    const at = this.#claim(4);
    this.#view.setFloat32(at, value);
  }

  f64(value: number): void {
    const at = this.#claim(8);
    this.#view.setFloat64(at, value);
  }

  /** An unsigned 32-bit integer, seven bits to a byte and low bits first. */
  varint(value: number): void {
    let at = this.#claim((38 - Math.clz32(value | 1)) / 7 | 0);
    const buffer = this.#buffer;
    for (; value >>> 7; value >>>= 7) buffer[at++] = value | 0x80;
    buffer[at] = value;
  }

  /** Writes `text` a byte to a character if it is all ASCII, and otherwise nothing. */
  tryAscii(text: string): boolean {
    const at = this.#claim(text.length);
    const buffer = this.#buffer;
    let seen = 0;
    for (let i = 0; i < text.length; i++) seen |= buffer[at + i] = text.charCodeAt(i);
    if (seen >= 0x80) this.#end = at;
    return seen < 0x80;
  }

  /** A varint of its size, then well-formed `text` as UTF-8, with no array in between. */
  sizedUtf8(text: string): void {
    const head = this.length;
    this.varint(text.length);
    const body = this.length;
    // Long text is first taken for ASCII, so as not to allocate three times its size for nothing.
    let room = text.length + Math.min(2 * text.length, 4096);
    for (let rest = text; rest; room = 3 * rest.length) {
      const at = this.#claim(room);
      const { read, written } = UTF8.encodeInto(rest, new Uint8Array(this.#view.buffer, at, room));
      this.#end = at + written;
      rest = rest.slice(read);
    }
    const size = this.length - body;
    if (size === text.length) return;
    if (size >> 7 * (body - head - 1) >= 0x80) {
      const end = this.#claim(1);
      this.#buffer.copyWithin(end - size + 1, end - size, end);
    }
    const { length } = this;
    this.truncate(head);
    this.varint(size);
    this.truncate(length);
  }

  /** Takes back what was written of this chunk past `length`. */
  truncate(length: number): void {
    this.#end = this.#start + length;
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

  /** The chunk being written, for an owner that never calls {@linkcode body}. */
  takeChunk(): Bytes {
    const chunk = new Uint8Array(this.#view.buffer, this.#start, this.length);
    this.#start = this.#end;
    return chunk;
  }

  /** Declares that nobody holds the chunks taken so far, so that their space is used again. */
  recycle(): void {
    this.#start = this.#end = 0;
  }

  #cut(): void {
    if (this.length > 0) this.#chunks.push(this.takeChunk());
  }

  /** May replace the buffer, so call it before reading `#buffer` or `#view`. */
  #claim(length: number): number {
    if (this.#end + length > this.#buffer.length) this.#grow(length);
    return (this.#end += length) - length;
  }

  #grow(length: number): void {
    const written = this.#buffer.subarray(this.#start, this.#end);
    this.#buffer = new Uint8Array(
      Math.max(this.#minBufferBytes, 2 * written.length + length + SLACK_BYTES),
    );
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

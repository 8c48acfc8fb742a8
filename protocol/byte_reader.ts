import { asciiAt } from "./ascii.ts";
import { ProtocolError } from "./protocol_error.ts";

/** Received bytes. They never change afterwards, and may be a view of a larger buffer. */
export type Bytes = Uint8Array<ArrayBuffer>;

// A leading U+FEFF is data to Java.
export const UTF8: TextDecoder = /* @__PURE__ */ new TextDecoder("utf-8", { ignoreBOM: true });

const NOTHING = /* @__PURE__ */ new Uint8Array(0);

/**
 * Reads big-endian values from a range of bytes. Each read names its field, so that an overrun
 * can say which one it was. One reader serves many frames: see {@linkcode reset}.
 */
export class ByteReader {
  #bytes: Uint8Array | undefined;
  #buffer!: ArrayBuffer;
  #view!: DataView;
  #base = 0;
  #position = 0;
  #end = 0;

  reset(bytes: Uint8Array, start = 0, end: number = bytes.length): this {
    if (bytes !== this.#bytes) {
      this.#bytes = bytes;
      const buffer = bytes.buffer as ArrayBuffer;
      if (buffer !== this.#buffer) this.#view = new DataView(this.#buffer = buffer);
      this.#base = bytes.byteOffset;
    }
    this.#position = this.#base + start;
    this.#end = this.#base + end;
    return this;
  }

  /** Lets go of the bytes, so that an idle reader does not keep its last frame alive. */
  release(): void {
    this.reset(NOTHING);
  }

  get remaining(): number {
    return this.#end - this.#position;
  }

  u8(field: string): number {
    return this.#view.getUint8(this.skip(1, field));
  }

  i16(field: string): number {
    return this.#view.getInt16(this.skip(2, field));
  }

  i32(field: string): number {
    return this.#view.getInt32(this.skip(4, field));
  }

  i64(field: string): bigint {
    return this.#view.getBigInt64(this.skip(8, field));
  }

  f32(field: string): number {
    return this.#view.getFloat32(this.skip(4, field));
  }

  f64(field: string): number {
    return this.#view.getFloat64(this.skip(8, field));
  }

  /** An unsigned 32-bit integer, seven bits to a byte and low bits first. */
  varint(field: string): number {
    let value = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.u8(field);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value >>> 0;
    }
    throw new ProtocolError(`Cannot read ${field}: its varint has more than five bytes`);
  }

  /** The byte at `offset` from here, or -1 past the end. */
  peek(offset = 0): number {
    return offset < this.remaining ? this.#view.getUint8(this.#position + offset) : -1;
  }

  /** Text of seven bits a byte. See {@linkcode asciiAt} for `isCommon`. */
  ascii(length: number, field: string, isCommon: boolean): string {
    return asciiAt(this.#bytes!, this.skip(length, field) - this.#base, length, isCommon);
  }

  /** A view, not a copy. The constructor is several times faster than `subarray`. */
  bytes(length: number, field: string): Bytes {
    return new Uint8Array(this.#buffer, this.skip(length, field), length);
  }

  utf8(length: number, field: string): string {
    return UTF8.decode(this.bytes(length, field));
  }

  /** Passes over `length` bytes, and gives their offset in the underlying buffer. */
  skip(length: number, field: string): number {
    const start = this.#position;
    if (length < 0 || length > this.#end - start) {
      throw new ProtocolError(
        `Cannot read ${field}: it takes ${length} bytes, and ${this.remaining} remain`,
      );
    }
    this.#position = start + length;
    return start;
  }
}

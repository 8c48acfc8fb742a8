import { ProtocolError } from "./protocol_error.ts";

/** Received bytes. They never change afterwards, and may be a view of a larger buffer. */
export type Bytes = Uint8Array<ArrayBuffer>;

// A leading U+FEFF is data to Java.
const UTF8 = /* @__PURE__ */ new TextDecoder("utf-8", { ignoreBOM: true });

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
      this.#buffer = bytes.buffer as ArrayBuffer;
      this.#view = new DataView(this.#buffer);
      this.#base = bytes.byteOffset;
    }
    this.#position = this.#base + start;
    this.#end = this.#base + end;
    return this;
  }

  get remaining(): number {
    return this.#end - this.#position;
  }

  u8(field: string): number {
    return this.#view.getUint8(this.skip(1, field));
  }

  i32(field: string): number {
    return this.#view.getInt32(this.skip(4, field));
  }

  i64(field: string): bigint {
    return this.#view.getBigInt64(this.skip(8, field));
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

// Kryo's scalars, from its Input and Output classes. Versions 3 and 4 agree on them.

import { type ByteReader, UTF8 } from "../byte_reader.ts";
import { type ByteWriter, encodeUtf8 } from "../byte_writer.ts";
import { readJavaChars, writeJavaChars } from "../java_chars.ts";
import { ProtocolError } from "../protocol_error.ts";

interface Scalar<T = never> {
  /** The id that Kryo registers it, and its box, under. */
  readonly id: number;
  readonly box: string;
  /** Its letter in the JVM's names of arrays. */
  readonly letter: string;
  read(reader: ByteReader, field: string): unknown;
  write(writer: ByteWriter, value: T): void;
}

export const SCALARS: Readonly<Record<string, Scalar>> = /* @__PURE__ */ (() => ({
  int: scalar<number>(0, "Integer", "I", (r, field) => unzigzag(r.varint(field)), writeInt),
  float: scalar<number>(2, "Float", "F", (r, field) => r.f32(field), (w, n) => w.f32(n)),
  boolean: scalar<boolean>(3, "Boolean", "Z", (r, field) => r.u8(field) === 1, (w, b) => w.u8(+b)),
  byte: scalar<number>(4, "Byte", "B", (r, field) => r.u8(field) << 24 >> 24, (w, n) => w.u8(n)),
  char: scalar<number>(
    5,
    "Character",
    "C",
    (r, field) => r.i16(field) & 0xffff,
    (w, n) => w.i16(n),
  ),
  short: scalar<number>(6, "Short", "S", (r, field) => r.i16(field), (w, n) => w.i16(n)),
  long: scalar<bigint>(7, "Long", "J", readLong, writeLong),
  double: scalar<number>(8, "Double", "D", (r, field) => r.f64(field), (w, n) => w.f64(n)),
}))();

function scalar<T>(
  id: number,
  box: string,
  letter: string,
  read: (reader: ByteReader, field: string) => T,
  write: Scalar<T>["write"],
): Scalar<T> {
  return { id, box: `java.lang.${box}`, letter, read, write };
}

function unzigzag(value: number): number {
  return value >>> 1 ^ -(value & 1);
}

function writeInt(writer: ByteWriter, value: number): void {
  if (value !== (value | 0)) throw new TypeError(`Cannot encode ${value} as a Java int`);
  writer.varint(value << 1 ^ value >> 31);
}

/** Zigzag, then a varint of at most nine bytes: the ninth carries eight bits and no flag. */
function writeLong(writer: ByteWriter, value: bigint): void {
  if (typeof value !== "bigint" || BigInt.asIntN(64, value) !== value) {
    throw new TypeError(`Cannot encode ${value} as a Java long`);
  }
  const small = Number(value);
  if (small === (small | 0)) return writeInt(writer, small);
  let rest = BigInt.asUintN(64, value << 1n ^ value >> 63n);
  for (let i = 0; i < 8 && rest >= 0x80n; i++, rest >>= 7n) writer.u8(Number(rest & 0x7fn) | 0x80);
  writer.u8(Number(rest));
}

function readLong(reader: ByteReader, field: string): bigint {
  let low = 0;
  for (let shift = 0; shift < 28; shift += 7) {
    const byte = reader.u8(field);
    low |= (byte & 0x7f) << shift;
    if (byte < 0x80) return BigInt(unzigzag(low));
  }
  let value = BigInt(low);
  for (let shift = 28n;; shift += 7n) {
    const byte = reader.u8(field);
    value |= BigInt(shift === 56n ? byte : byte & 0x7f) << shift;
    if (shift === 56n || byte < 0x80) return value >> 1n ^ -(value & 1n);
  }
}

const MAX_SHORT_FORM = 63;

/** But for surrogates, Java's bytes are UTF-8, and from this length on the platform is faster. */
const MIN_NATIVE_LENGTH = 256;

/**
 * ASCII of 2 to 63 characters is its bytes, with the top bit set on the last. Anything else starts
 * with that bit set, on its length plus one: six bits, a flag for more, then a varint.
 */
export function writeString(writer: ByteWriter, text: string): void {
  if (typeof text !== "string") throw new TypeError(`Cannot encode a ${typeof text} as a String`);
  if (text.length >= 2 && text.length <= MAX_SHORT_FORM && writer.tryAscii(text)) {
    writer.truncate(writer.length - 1);
    return writer.u8(text.charCodeAt(text.length - 1) | 0x80);
  }
  const count = text.length + 1;
  writer.u8(0x80 | (count > 0x3f ? 0x40 : 0) | count & 0x3f);
  if (count > 0x3f) writer.varint(count >>> 6);
  const isPlain = text.length >= MIN_NATIVE_LENGTH && !/[\ud800-\udfff]/.test(text);
  if (isPlain) writer.bytes(encodeUtf8(text));
  else writeJavaChars(writer, text);
}

export function readString(reader: ByteReader, field: string, isCommon = false): string {
  if (reader.peek() < 0x80) {
    let last = 0;
    while (last < MAX_SHORT_FORM && (reader.peek(last) & 0x80) === 0) last++;
    return reader.ascii(last + 1, field, isCommon);
  }
  const first = reader.u8(field);
  const count = (first & 0x3f) + (first & 0x40 ? reader.varint(field) * 64 : 0) - 1;
  if (count < 0 || count > reader.remaining) {
    throw new ProtocolError(`Cannot read ${field}: it claims ${count} characters`);
  }
  const plain = count >= MIN_NATIVE_LENGTH ? readAsUtf8(reader, field, count) : undefined;
  return plain ?? readJavaChars(reader, field, count);
}

/** Reads `count` units with the platform's decoder, if it agrees with Java's on them. */
function readAsUtf8(reader: ByteReader, field: string, count: number): string | undefined {
  const { buffer, byteOffset } = reader.bytes(0, field);
  const rest = new Uint8Array(buffer, byteOffset, reader.remaining);
  const attempt = (size: number) => {
    const text = UTF8.decode(rest.subarray(0, size));
    if (text.length !== count || /[\ud800-\udfff\ufffd]/.test(text)) return undefined;
    reader.skip(size, field);
    return text;
  };
  const ascii = rest.subarray(0, 32).every((byte) => byte < 0x80) && attempt(count);
  if (ascii) return ascii;
  let size = 0;
  for (let i = 0; i < count && size < rest.length; i++) {
    size += rest[size] < 0x80 ? 1 : rest[size] < 0xe0 ? 2 : 3;
  }
  return attempt(size);
}

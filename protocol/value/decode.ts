import { ByteReader, type Bytes } from "../byte_reader.ts";
import { readJavaChars } from "../java_chars.ts";
import { ProtocolError } from "../protocol_error.ts";
import * as Tag from "./tags.ts";

const FIELD = "a value";

/** The inverse of `encodeValue`. Bad bytes are a `ProtocolError`, and never pick a prototype. */
export function decodeValue(bytes: Uint8Array): unknown {
  const reader = new ByteReader().reset(bytes);
  const value = readValue(reader);
  if (reader.remaining > 0) throw new ProtocolError("Cannot read a value: bytes follow its end");
  return value;
}

export function readValue(reader: ByteReader, depth = 0): unknown {
  const tag = reader.u8(FIELD);
  if (tag >= Tag.SMALL_INT) return tag - Tag.SMALL_INT;
  if (tag >= Tag.SHORT_ASCII) return reader.ascii(tag - Tag.SHORT_ASCII, FIELD, false);
  switch (tag) {
    case Tag.UNDEFINED:
      return undefined;
    case Tag.NULL:
      return null;
    case Tag.FALSE:
    case Tag.TRUE:
      return tag === Tag.TRUE;
    case Tag.INT: {
      const zigzag = reader.varint(FIELD);
      return zigzag >>> 1 ^ -(zigzag & 1);
    }
    case Tag.FLOAT:
      return reader.f64(FIELD);
    case Tag.BIGINT:
      return readBigInt(reader);
    case Tag.UTF8:
      return reader.utf8(reader.varint(FIELD), FIELD);
    case Tag.UNITS:
      return readJavaChars(reader, FIELD, reader.varint(FIELD));
    case Tag.BYTES:
      return unpinned(reader.bytes(reader.varint(FIELD), FIELD));
    case Tag.DATE:
      return new Date(reader.f64(FIELD));
    default:
      return readContainer(reader, tag, depth + 1);
  }
}

/** Reads a string that is likely to come again, such as a key. */
export function readName(reader: ByteReader): string {
  const tag = reader.peek();
  if (tag >= Tag.SHORT_ASCII && tag < Tag.SMALL_INT) {
    return reader.ascii(reader.u8(FIELD) - Tag.SHORT_ASCII, FIELD, true);
  }
  if (tag === Tag.UTF8 || tag === Tag.UNITS) return readValue(reader) as string;
  throw new ProtocolError("Cannot read a value: a name is not a string");
}

function readContainer(reader: ByteReader, tag: number, depth: number): unknown {
  if (tag > Tag.SET) throw new ProtocolError(`Cannot read a value of unknown kind ${tag}`);
  if (depth > Tag.MAX_DEPTH) throw new ProtocolError("Cannot read a value: it is nested too deep");
  // Nothing is allocated ahead of its bytes, so a false count just runs into the end of the input.
  let count = reader.varint(FIELD);
  if (tag === Tag.OBJECT) return readObject(reader, count, depth);
  if (tag === Tag.MAP) {
    const map = new Map();
    while (count-- > 0) map.set(readValue(reader, depth), readValue(reader, depth));
    return map;
  }
  const items: unknown[] = [];
  while (count-- > 0) items.push(readValue(reader, depth));
  return tag === Tag.SET ? new Set(items) : items;
}

function readObject(reader: ByteReader, count: number, depth: number): object {
  const object: Record<string, unknown> = {};
  for (let i = 0, isSparse = false; i < count; i++) {
    const key = readName(reader);
    const value = readValue(reader, depth);
    // For the key "1000", V8 would allocate a slot for each lower index: 12 kB for 8 bytes of input.
    // An object that has once had the highest index keeps a hash table instead.
    if (key.charCodeAt(0) <= NINE && !isSparse && +key > 4 * i + 16) {
      isSparse = true;
      object[HIGHEST_INDEX] = 0;
      delete object[HIGHEST_INDEX];
    }
    if (key !== "__proto__") object[key] = value;
    else Object.defineProperty(object, key, { value, ...ORDINARY });
  }
  return object;
}

const [NINE, HIGHEST_INDEX] = [0x39, 2 ** 32 - 2];
const ORDINARY = { enumerable: true, writable: true, configurable: true };

function readBigInt(reader: ByteReader): bigint {
  const isNegative = reader.u8(FIELD) === 1;
  let length = reader.varint(FIELD);
  if (length > Tag.MAX_BIGINT_BYTES) throw new ProtocolError("Cannot read a bigint over 128 KiB");
  let magnitude = 0n;
  if (length > 8) {
    magnitude = BigInt(`0x${reader.bytes(length, FIELD).toHex()}`);
  } else {
    // `asUintN` changes nothing, but lets the engine work in 64 bits.
    while (length-- > 0) magnitude = BigInt.asUintN(64, magnitude << 8n | BigInt(reader.u8(FIELD)));
  }
  return isNegative ? -magnitude : magnitude;
}

/** A view is kept only if it is most of its buffer. */
function unpinned(bytes: Bytes): Bytes {
  return bytes.length * 2 >= bytes.buffer.byteLength ? bytes : bytes.slice();
}

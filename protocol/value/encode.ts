import type { Bytes } from "../byte_reader.ts";
import { ByteWriter } from "../byte_writer.ts";
import { writeJavaChars } from "../java_chars.ts";
import * as Tag from "./tags.ts";

/** Past this, a value is refused before it can take all the memory. */
const MAX_BYTES = 2 ** 30;

/** Small values are cut from shared buffers, since an allocation costs more than encoding one. */
const SHARED_BUFFER_BYTES = 16 * 1024;

let idleWriter: ByteWriter | undefined;

/** A value that the codec refuses. Its message gives the path, and nothing of the value. */
export class UnsendableError extends TypeError {}

/** Gathers the path of a bad value as the stack unwinds. */
class Refusal {
  readonly steps: string[] = [];
  readonly parents: object[] = [];
  constructor(readonly problem: string) {}
}

/**
 * Encodes JSON values, `undefined`, any number, `bigint`, `Uint8Array`, `Date`, `Map` and `Set`.
 * Anything else is a `TypeError` that gives its path, starting from `name`.
 *
 * @example
 * ```ts
 * import { assertEquals, assertThrows } from "@std/assert";
 * import { decodeValue } from "../../mod.ts";
 * const value = { ids: new Set([1n]), at: new Date(0) };
 * assertEquals(decodeValue(encodeValue(value)), value);
 * assertThrows(() => encodeValue({ list: [() => 1] }), TypeError, "value.list[0]");
 * ```
 */
export function encodeValue(value: unknown, name = "value"): Bytes {
  return encodeWith((writer) => writeValue(writer, value, name));
}

/** The bytes that `write` writes, which may share their buffer with others. */
export function encodeWith(write: (writer: ByteWriter) => void): Bytes {
  // A getter may encode something itself, so a writer that is in use is not offered.
  const writer = idleWriter ?? new ByteWriter(SHARED_BUFFER_BYTES);
  idleWriter = undefined;
  write(writer);
  const bytes = writer.takeChunk();
  if (bytes.length < SHARED_BUFFER_BYTES) idleWriter = writer;
  return bytes;
}

export function writeValue(writer: ByteWriter, value: unknown, name: string): void {
  try {
    write(writer, value, 0);
  } catch (refusal) {
    if (!(refusal instanceof Refusal)) throw refusal;
    const [steps, parents] = [refusal.steps.reverse(), refusal.parents.reverse()];
    const loop = parents.findIndex((parent, i) => parents.indexOf(parent) < i);
    const path = name + steps.slice(0, loop < 0 ? 32 : loop).join("");
    throw new UnsendableError(
      `Cannot send ${path}: ${loop < 0 ? refusal.problem : "it is circular"}`,
    );
  }
}

function write(writer: ByteWriter, value: unknown, depth: number): void {
  switch (typeof value) {
    case "string":
      return writeText(writer, value);
    case "number":
      return writeNumber(writer, value);
    case "boolean":
      return writer.u8(value ? Tag.TRUE : Tag.FALSE);
    case "undefined":
      return writer.u8(Tag.UNDEFINED);
    case "bigint":
      return writeBigInt(writer, value);
    case "object":
      return value === null ? writer.u8(Tag.NULL) : writeObject(writer, value, depth + 1);
    default:
      throw new Refusal(`it is a ${typeof value}`);
  }
}

export function writeText(writer: ByteWriter, text: string): void {
  if (text.length <= Tag.MAX_SHORT_ASCII) {
    writer.u8(Tag.SHORT_ASCII + text.length);
    if (writer.tryAscii(text)) return;
    writer.truncate(writer.length - 1);
  }
  if (text.isWellFormed()) {
    writer.u8(Tag.UTF8);
    return writer.sizedUtf8(text);
  }
  writeHead(writer, Tag.UNITS, text.length);
  writeJavaChars(writer, text);
}

function writeNumber(writer: ByteWriter, value: number): void {
  if (!Object.is(value, value | 0)) {
    writer.u8(Tag.FLOAT);
    writer.f64(value);
  } else if (value >= 0 && value < 0x80) writer.u8(Tag.SMALL_INT + value);
  else writeHead(writer, Tag.INT, value << 1 ^ value >> 31);
}

function writeBigInt(writer: ByteWriter, value: bigint): void {
  const hex = (value < 0n ? -value : value).toString(16);
  if (hex.length > 2 * Tag.MAX_BIGINT_BYTES) throw new Refusal("it is a bigint of over 128 KiB");
  writer.u8(Tag.BIGINT);
  writeHead(writer, value < 0n ? 1 : 0, hex.length + 1 >> 1);
  // `Uint8Array.fromHex` takes longer to allocate its result than this takes for 64 bytes.
  for (let i = 0, byte = 0; i < hex.length; i++) {
    const digit = hex.charCodeAt(i);
    byte = byte << 4 | (digit & 0xf) + 9 * (digit >> 6);
    if ((hex.length - i) % 2) writer.u8(byte);
  }
}

function writeObject(writer: ByteWriter, value: object, depth: number): void {
  if (depth > Tag.MAX_DEPTH) throw new Refusal(`it is nested over ${Tag.MAX_DEPTH} deep`);
  if (writer.length > MAX_BYTES) throw new Refusal("the whole is over 1 GiB");
  const prototype = Object.getPrototypeOf(value);
  let key: string | undefined;
  let index = 0;
  try {
    if (prototype === Object.prototype || prototype === null) {
      const keys = Object.keys(value);
      writeHead(writer, Tag.OBJECT, keys.length);
      for (key of keys) {
        writeText(writer, key);
        write(writer, (value as Record<string, unknown>)[key], depth);
      }
    } else if (Array.isArray(value)) {
      const { length } = value;
      writeHead(writer, Tag.ARRAY, length);
      for (; index < length; index++) write(writer, value[index], depth);
    } else if (value instanceof Uint8Array) {
      writeHead(writer, Tag.BYTES, value.length);
      writer.bytes(value);
    } else if (prototype === Date.prototype) {
      writer.u8(Tag.DATE);
      writer.f64(+value);
    } else if (prototype === Map.prototype || prototype === Set.prototype) {
      const isMap = value instanceof Map;
      const items = isMap ? flatten(value) : [...value as Set<unknown>];
      writeHead(writer, isMap ? Tag.MAP : Tag.SET, (value as Set<unknown>).size);
      for (; index < items.length; index++) write(writer, items[index], depth);
    } else {
      index = -1;
      throw new Refusal(`it is an instance of ${prototype.constructor?.name || "a class"}`);
    }
  } catch (refusal) {
    if (refusal instanceof Refusal && index >= 0) {
      refusal.steps.push(stepTo(value, key, index));
      refusal.parents.push(value);
    }
    throw refusal;
  }
}

/** Several times as fast as `[...map].flat()`. */
function flatten(map: Map<unknown, unknown>): unknown[] {
  const items: unknown[] = [];
  map.forEach((value, key) => items.push(key, value));
  return items;
}

function stepTo(parent: object, key: string | undefined, index: number): string {
  if (key !== undefined) {
    return /^[a-z_$][\w$]*$/i.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  }
  if (parent instanceof Map) return `.${index % 2 ? "values" : "keys"}()[${index >> 1}]`;
  return parent instanceof Set ? `.values()[${index}]` : `[${index}]`;
}

function writeHead(writer: ByteWriter, tag: number, count: number): void {
  writer.u8(tag);
  writer.varint(count);
}

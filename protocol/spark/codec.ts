//  0                 8      9
//  +-----------------+------+--------+------+  +------------------------------+
//  | i64 length      | type | fields | body |  | raw body, after types 7, 10  |
//  +-----------------+------+--------+------+  +------------------------------+
//  <------ the length counts all this ------>

import { ByteReader, type Bytes } from "../byte_reader.ts";
import { ByteWriter, concat, encodeUtf8 } from "../byte_writer.ts";
import { ProtocolError } from "../protocol_error.ts";
import { type FieldValues, type Message, MESSAGES, type MessageType } from "./messages.ts";

export const PREFIX_BYTES = 8;

/** Spark's `TransportFrameDecoder` wants the bytes after the prefix below `Integer.MAX_VALUE`. */
export const MAX_FRAME_BYTES = 2 ** 31 + 6;

interface Field {
  readonly name: string;
  readonly kind: keyof FieldValues<unknown>;
  /** How errors name it. */
  readonly label: string;
}

interface Layout {
  readonly type: string;
  readonly id: number;
  readonly fields: readonly Field[];
  readonly hasRawBody: boolean;
}

/** Indexed by id. */
export const LAYOUTS: readonly Layout[] = Object.entries(MESSAGES).map((
  [type, { id, fields }],
) => ({
  type,
  id,
  fields: Object.entries(fields).map(([name, kind]) => ({ name, kind, label: `${type}.${name}` })),
  hasRawBody: Object.values(fields).includes("rawSize"),
}));

const LAYOUT_OF = new Map(LAYOUTS.map((layout) => [layout.type, layout]));

/**
 * The whole frame of a message, without the raw body that may follow it.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * const frame = encodeMessage({ type: "OneWayMessage", body: Uint8Array.of(0xff) });
 * assertEquals(frame.toHex(), "000000000000000e" + "09" + "00000001" + "ff");
 * ```
 */
export function encodeMessage(message: Message<MessageType, Uint8Array>): Bytes {
  const writer = new ByteWriter();
  writeMessage(writer, message);
  return concat(writer.take());
}

/** The inverse of {@linkcode encodeMessage}. Byte fields are views of `frame`. */
export function decodeMessage(frame: Uint8Array): Message {
  const length = new ByteReader().reset(frame).i64("the frame's length");
  if (length !== BigInt(frame.length)) {
    throw new ProtocolError(`Cannot read a frame of ${frame.length} bytes that claims ${length}`);
  }
  return readMessage(new ByteReader().reset(frame, PREFIX_BYTES));
}

/** Writes a frame, or the start of one whose body has `bytesToFollow` more. */
export function writeMessage(
  writer: ByteWriter,
  message: Message<MessageType, Uint8Array>,
  bytesToFollow = 0,
): void {
  const layout = LAYOUT_OF.get(message.type);
  if (!layout) throw new TypeError(`Cannot encode a message of type ${message.type}`);
  const start = writer.length;
  let body: Uint8Array | undefined;
  writer.i64(0n);
  writer.u8(layout.id);
  for (const field of layout.fields) {
    const value = (message as Record<string, unknown>)[field.name];
    switch (field.kind) {
      case "i32":
        if (value !== ((value as number) | 0)) throw badField(field, "a 32-bit integer");
        writer.i32(value as number);
        break;
      case "i64":
      case "rawSize":
        if (typeof value !== "bigint" || BigInt.asIntN(64, value) !== value) {
          throw badField(field, "a 64-bit bigint");
        }
        writer.i64(value);
        break;
      case "string":
        if (typeof value !== "string") throw badField(field, "a string");
        writeSized(writer, encodeUtf8(value));
        break;
      default:
        if (!(value instanceof Uint8Array)) throw badField(field, "a Uint8Array");
        if (field.kind === "bytes") writeSized(writer, value);
        else body = value;
        if (field.kind === "sizedBody") writer.i32(value.length + bytesToFollow);
    }
  }
  const length = writer.length - start + (body?.length ?? 0) + bytesToFollow;
  if (length > MAX_FRAME_BYTES) {
    throw new RangeError(`Cannot encode a frame of ${length} bytes: Spark's limit is 2 GiB`);
  }
  writer.patchU32(start + 4, length);
  if (body) writer.body(body);
}

/** Reads what comes after a frame's prefix. Surplus bytes are ignored, as Spark ignores them. */
export function readMessage(reader: ByteReader): Message {
  const id = reader.u8("the message type");
  const layout = LAYOUTS[id];
  if (!layout) throw new ProtocolError(`Cannot read a message of unknown type ${id}`);
  const message: Record<string, unknown> = { type: layout.type };
  for (const field of layout.fields) message[field.name] = readField(reader, field);
  return message as Message;
}

function readField(reader: ByteReader, { kind, label }: Field): unknown {
  switch (kind) {
    case "i32":
      return reader.i32(label);
    case "i64":
      return reader.i64(label);
    case "string":
      return reader.utf8(reader.i32(label), label);
    case "bytes":
      return reader.bytes(reader.i32(label), label);
    case "sizedBody":
      reader.skip(4, label);
      return reader.bytes(reader.remaining, label);
    case "body":
      return reader.bytes(reader.remaining, label);
    case "rawSize": {
      const size = reader.i64(label);
      if (size >= 0 && size <= Number.MAX_SAFE_INTEGER) return size;
      throw new ProtocolError(`Cannot read ${label}: ${size} is not a valid size`);
    }
  }
}

function writeSized(writer: ByteWriter, bytes: Uint8Array): void {
  writer.i32(bytes.length);
  writer.bytes(bytes);
}

function badField({ label }: Field, expected: string): TypeError {
  return new TypeError(`Cannot encode ${label}: expected ${expected}`);
}

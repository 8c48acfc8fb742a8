// Typed calls, version 1, which travel inside Spark's RPC bodies. docs/formats.md has the layout.
//
//   body = f1 | kind | varint call id | what the kind calls for

import type { ByteReader, Bytes } from "../byte_reader.ts";
import type { ByteWriter } from "../byte_writer.ts";
import { ProtocolError } from "../protocol_error.ts";
import { readName, readValue } from "../value/decode.ts";
import { encodeWith, writeText, writeValue } from "../value/encode.ts";

/** No Spark envelope starts with this byte. */
export const MAGIC = 0xf1;

/** A peer speaks this version if its `endpoint-verifier` says that this endpoint exists. */
export const VERSION_ENDPOINT = "flintwire-typed-1";

export const [CALL, CANCEL, ITEMS, END, CREDIT, STOP, PING, PONG] = [0, 1, 2, 3, 4, 5, 6, 7];

/** What an argument, a reply or the end of a stream is. */
export const [VALUE, ITERABLE, READABLE, FAILURE] = [0, 1, 2, 3];

/** A stream is named by its call and a slot: this one, or 1 plus the index of an argument. */
export const RESULT_SLOT = 0;

/** What an item costs in credit beyond its bytes, so that tiny ones do not run far ahead. */
export const ITEM_COST = 512;

const MAX_ARGUMENTS = 255;

/** What a caller may see of an error. */
export interface Failure {
  readonly message: string;
  readonly code?: string;
  readonly data?: unknown;
}

export interface CallHead {
  readonly endpoint: string;
  readonly method: string;
  readonly metadata: Record<string, unknown> | undefined;
}

/** `VALUE`, or the kind of stream that a value is. */
export function shapeOf(value: unknown): number {
  if (typeof value !== "object" || value === null) return VALUE;
  if ("getReader" in value && value instanceof ReadableStream) return READABLE;
  return Symbol.asyncIterator in value ? ITERABLE : VALUE;
}

export function writeHead(
  writer: ByteWriter,
  kind: number,
  id: number,
  ...numbers: number[]
): void {
  writer.u8(MAGIC);
  writer.u8(kind);
  writer.varint(id);
  for (const number of numbers) writer.varint(number);
}

/** A message that is only numbers. */
export function encodeSignal(kind: number, id: number, ...numbers: number[]): Bytes {
  return encodeWith((writer) => writeHead(writer, kind, id, ...numbers));
}

export function encodeCall(id: number, head: CallHead, args: readonly unknown[]): Bytes {
  if (args.length > MAX_ARGUMENTS) {
    throw new RangeError(`A call may have ${MAX_ARGUMENTS} arguments`);
  }
  return encodeWith((writer) => {
    writeHead(writer, CALL, id);
    writeText(writer, head.endpoint);
    writeText(writer, head.method);
    writeValue(writer, head.metadata, "metadata");
    writer.u8(args.length);
    for (let i = 0; i < args.length; i++) {
      writeShaped(writer, args[i], ARGUMENT_NAMES[i] ??= `args[${i}]`);
    }
  });
}

const ARGUMENT_NAMES: string[] = [];

export function readCallHead(reader: ByteReader): CallHead {
  const [endpoint, method, metadata] = [readName(reader), readName(reader), readValue(reader)];
  if (
    metadata === undefined || (metadata && Object.getPrototypeOf(metadata) === Object.prototype)
  ) {
    return { endpoint, method, metadata: metadata as CallHead["metadata"] };
  }
  throw new ProtocolError("Cannot read a call: its metadata is not an object");
}

export function encodeResult(result: unknown): Bytes {
  return encodeWith((writer) => writeShaped(writer, result, "result"));
}

export function writeFailure(writer: ByteWriter, { message, code, data }: Failure): void {
  writer.u8(FAILURE);
  writeText(writer, `${message}`);
  writeValue(writer, code, "error.code");
  writeValue(writer, data, "error.data");
}

/** What follows `FAILURE`. */
export function readFailure(reader: ByteReader): Failure {
  const [message, code, data] = [readName(reader), readValue(reader), readValue(reader)];
  return { message, code: typeof code === "string" ? code : undefined, data };
}

export function readShape(reader: ByteReader, highest: number): number {
  const shape = reader.u8("a shape");
  if (shape > highest) throw new ProtocolError(`Cannot read a value of shape ${shape} here`);
  return shape;
}

function writeShaped(writer: ByteWriter, value: unknown, name: string): void {
  const shape = shapeOf(value);
  writer.u8(shape);
  if (shape === VALUE) writeValue(writer, value, name);
}

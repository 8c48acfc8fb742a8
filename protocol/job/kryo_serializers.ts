// How each shape of Java value is laid out. kryo.ts has the grammar around them.

import type { ByteReader } from "../byte_reader.ts";
import type { ByteWriter } from "../byte_writer.ts";
import { ProtocolError } from "../protocol_error.ts";
import { readString, writeString } from "./kryo_scalars.ts";

/** The state of one graph being read. */
export interface Input {
  readonly reader: ByteReader;
  readonly names: Type[];
  readonly objects: unknown[];
  readonly types: Type[];
  depth: number;
}

export interface Output {
  readonly writer: ByteWriter;
  readonly names: Type[];
}

export interface Serializer {
  read(input: Input, label: string): unknown;
  // deno-lint-ignore no-explicit-any
  write(output: Output, value: any): void;
}

export interface Type extends Serializer {
  readonly name: string;
  readonly java: string;
  readonly id?: number;
  readonly isScalar?: boolean;
  readonly isFinal?: boolean;
  /** Whether its values tell their own class, with no `{ $, value }` around them. */
  readonly isPlain?: boolean;
  /** The same map, with untagged keys. */
  readonly stringKeyed?: Type;
}

const MAX_DEPTH = 100;

export const STRING: Type = {
  name: "String",
  java: "java.lang.String",
  id: 1,
  isFinal: true,
  isPlain: true,
  read: (input, label) => remember(input, readString(input.reader, label)),
  write: ({ writer }, text) => writeString(writer, text),
};

export const BYTES: Type = {
  name: "[B",
  java: "[B",
  isFinal: true,
  isPlain: true,
  read: (input, label) =>
    remember(input, input.reader.bytes(input.reader.varint(label) - 1, label)),
  write({ writer }, bytes: Uint8Array) {
    if (!(bytes instanceof Uint8Array)) throw new TypeError("Cannot encode that as a byte[]");
    writer.varint(bytes.length + 1);
    writer.bytes(bytes);
  },
};

export function enumType(name: string, java: string, constants: readonly string[]): Type {
  return {
    name,
    java,
    isFinal: true,
    read(input, label) {
      const constant = constants[input.reader.varint(label) - 1];
      if (constant === undefined) throw new ProtocolError(`Cannot read ${label}: no such ${name}`);
      return remember(input, constant);
    },
    write({ writer }, constant: string) {
      if (!constants.includes(constant)) throw new TypeError(`${name} has no ${constant}`);
      writer.varint(constants.indexOf(constant) + 1);
    },
  };
}

/** Arrays write their length plus one, and collections their size. */
export function list(element: Serializer, bias: 0 | 1): Serializer {
  return {
    read(input, label) {
      const count = input.reader.varint(label) - bias;
      if (count < 0 || count > input.reader.remaining) {
        throw new ProtocolError(`Cannot read ${label}: it claims ${count} elements`);
      }
      const items = remember<unknown[]>(input, []);
      for (let i = 0; i < count; i++) items.push(element.read(input, label));
      return items;
    },
    write(output, items: readonly unknown[]) {
      output.writer.varint(items.length + bias);
      for (const item of items) element.write(output, item);
    },
  };
}

export function pair(key: Serializer, value: Serializer): Serializer {
  return {
    read: (input, label) => [key.read(input, label), value.read(input, label)],
    write(output, entry: [unknown, unknown]) {
      key.write(output, entry[0]);
      value.write(output, entry[1]);
    },
  };
}

export function marked(type: Type): Serializer {
  return {
    read: (input, label) => readMarked(input, type, label),
    write(output, value) {
      const isNull = value === null || value === undefined;
      output.writer.u8(isNull ? 0 : 1);
      if (!isNull) type.write(output, value);
    },
  };
}

export function readMarked(input: Input, type: Type, label: string): unknown {
  const marker = input.reader.varint(label);
  if (marker === 0) return null;
  if (type.isScalar) return type.read(input, label);
  if (marker > 1) {
    if (input.types[marker - 2]?.java === type.java) return input.objects[marker - 2];
    throw new ProtocolError(`Cannot read ${label}: it refers to no earlier ${type.name}`);
  }
  if (++input.depth > MAX_DEPTH) throw new ProtocolError(`Cannot read ${label}: nested too deep`);
  input.types.push(type);
  const value = type.read(input, label);
  input.depth--;
  return value;
}

/** Gives an object its reference number. A container must do so before it reads its members. */
export function remember<T>(input: Input, value: T): T {
  input.objects.push(value);
  return value;
}

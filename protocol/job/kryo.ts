// One Kryo object graph, with references on and FieldSerializer for ordinary classes.
//
//   ANY    = 00 | TAG scalar | TAG MARKED       a field of a class that is not final
//   TAG    = varint(id + 2) | 01 varint(k) [name, on the first use of k]
//   MARKED = 00 | 01 BODY | varint(r + 2)       null, a new object, or the r-th one again
//
// We read references but never write them, which Kryo allows.

import type { ByteReader } from "../byte_reader.ts";
import type { ByteWriter } from "../byte_writer.ts";
import { ProtocolError } from "../protocol_error.ts";
import { readString, SCALARS, writeString } from "./kryo_scalars.ts";
import {
  BYTES,
  enumType,
  list,
  marked,
  pair,
  readMarked,
  remember,
  STRING,
} from "./kryo_serializers.ts";
import type { Input, Output, Serializer, Type } from "./kryo_serializers.ts";

/**
 * A Java value. `$` is its name in the class table, or else its Java name. An `int` is a number, a
 * `long` a bigint and a `byte[]` a `Uint8Array`. Where the declared type leaves the class open,
 * other scalars, enums, arrays, collections and maps (as pairs) are `{ $, value }`.
 */
export type KryoValue = null | boolean | number | bigint | string | Uint8Array | KryoObject;

/** An instance of a class in the table, with its fields by name. */
export interface KryoObject {
  /** The name of its class in the table. */
  readonly $: string;
  /** A field, under Java's name for it. */
  readonly [field: string]: unknown;
}

/**
 * A class. A field's type is a primitive, a final class by its table or Java name, `Object` for
 * any other, or `StringMap` for a `Map<String, ?>` under Kryo 3, which does not tag its keys.
 */
export interface KryoClass {
  /** Its name on the JVM, such as `java.util.Map$Entry`. */
  readonly java: string;
  /** Set if the class is registered, and so travels without its name. */
  readonly id?: number;
  /** Each field's declared type, by the field's name. Kryo writes them in the order of the names. */
  readonly fields?: Readonly<Record<string, string>>;
  /** For an enum, its constants in the order of their ordinals. */
  readonly constants?: readonly string[];
}

/** Classes by the names that we call them. Nothing outside the table is ever decoded. */
export type ClassTable = Readonly<Record<string, KryoClass>>;

/** An array class costs hundreds of bytes for each `[` of its name, so a graph may have few. */
const [MAX_DIMENSIONS, MAX_NAMES] = [16, 256];

const COLLECTIONS = ["java.util.ArrayList", "java.util.LinkedList", "java.util.HashSet"];
const MAPS = ["java.util.HashMap", "java.util.LinkedHashMap"];
const PLAIN: Readonly<Record<string, string>> = {
  number: "int",
  bigint: "long",
  boolean: "boolean",
  string: "String",
};

/** Reads and writes the classes of one table, and Java's common ones. */
export class Kryo {
  readonly #byName = new Map<string, Type>();
  readonly #byJava = new Map<string, Type>();
  readonly #byId = new Map<number, Type>();
  readonly #any: Serializer = this.#anySerializer(false);

  /** The table must match the peer's classes, since no field name travels. */
  constructor(table: ClassTable) {
    for (const [name, { id, box, read, write }] of Object.entries(SCALARS)) {
      this.#add({
        name,
        java: box,
        id,
        isScalar: true,
        isFinal: true,
        isPlain: Object.values(PLAIN).includes(name),
        read: ({ reader }, label) => read(reader, label),
        write: ({ writer }, value) => write(writer, value as never),
      });
    }
    this.#add(STRING);
    this.#add(BYTES);
    for (const java of COLLECTIONS) this.#add({ name: java, java, ...list(this.#any, 0) });
    for (const java of MAPS) {
      const keyedBy = (key: Serializer) => ({ name: java, java, ...list(pair(key, this.#any), 0) });
      this.#add({ ...keyedBy(this.#any), stringKeyed: keyedBy(marked(STRING)) });
    }
    const classes = Object.entries(table);
    for (const [name, { java, constants }] of classes) {
      if (constants) this.#add(enumType(name, java, constants));
    }
    for (const [name, spec] of classes) if (!spec.constants) this.#add(this.#class(name, spec));
  }

  /**
   * Reads one object graph. Bad bytes are a `ProtocolError`.
   *
   * @internal
   */
  read(reader: ByteReader): KryoValue {
    const input = { reader, names: [], objects: [], types: [], depth: 0 };
    return this.#any.read(input, "a Kryo value") as KryoValue;
  }

  /**
   * Writes one object graph. A class outside the table is a `TypeError`.
   *
   * @internal
   */
  write(writer: ByteWriter, value: KryoValue): void {
    this.#any.write({ writer, names: [] }, value);
  }

  #add(type: Type): void {
    this.#byName.set(type.name, type);
    this.#byJava.set(type.java, type);
    if (type.id !== undefined) this.#byId.set(type.id, type);
  }

  #class(name: string, { java, id, fields = {} }: KryoClass): Type {
    const layout = Object.keys(fields).sort().map((field) => ({
      field,
      label: `${name}.${field}`,
      serializer: this.#declared(fields[field]),
    }));
    return {
      name,
      java,
      id,
      isPlain: true,
      read(input) {
        const object = remember<Record<string, unknown>>(input, { $: name });
        for (const { field, label, serializer } of layout) {
          object[field] = serializer.read(input, label);
        }
        return object;
      },
      write(output, object: KryoObject) {
        for (const { field, serializer } of layout) serializer.write(output, object[field]);
      },
    };
  }

  /** How a field or an element of this declared type is written. */
  #declared(name: string): Serializer {
    if (Object.hasOwn(SCALARS, name)) return this.#byName.get(name)!;
    if (name === "StringMap") return this.#anySerializer(true);
    return this.#holding(this.#byName.get(name) ?? this.#javaType(name));
  }

  #holding(type: Type | undefined): Serializer {
    return type?.isFinal ? marked(type) : this.#any;
  }

  #javaType(java: string): Type | undefined {
    const known = this.#byJava.get(java);
    if (known) return known;
    // Arrays are made on demand and not kept, since the wire could name any number of them.
    if (!java.startsWith("[") || java.lastIndexOf("[") >= MAX_DIMENSIONS) return undefined;
    const primitive = Object.keys(SCALARS).find((name) => `[${SCALARS[name].letter}` === java);
    const element = primitive ?? java.slice(1).replace(/^L(.*);$/, "$1");
    const type = primitive ? this.#byName.get(primitive) : this.#javaType(element);
    if (!type && element !== "java.lang.Object") return undefined;
    const items = list(primitive ? type! : this.#holding(type), 1);
    return { name: java, java, isFinal: type?.isFinal, ...items };
  }

  #anySerializer(hasStringKeys: boolean): Serializer {
    const variant = (type: Type) => hasStringKeys && type.stringKeyed || type;
    return {
      read: (input, label) => {
        const type = this.#readTag(input, label);
        if (!type) return null;
        const value = type.isScalar
          ? type.read(input, label)
          : readMarked(input, variant(type), label);
        return type.isPlain || value === null ? value : { $: type.name, value };
      },
      write: (output, value: KryoValue | undefined) => {
        if (value === null || value === undefined) return output.writer.u8(0);
        const type = this.#typeOf(value);
        writeTag(output, type);
        if (!type.isScalar) output.writer.u8(1);
        variant(type).write(output, type.isPlain ? value : (value as KryoObject).value);
      },
    };
  }

  #typeOf(value: KryoValue): Type {
    if (value instanceof Uint8Array) return BYTES;
    const name = typeof value === "object" ? value!.$ : PLAIN[typeof value];
    const type = this.#byName.get(name) ?? this.#javaType(`${name}`);
    if (!type) throw new TypeError(`Cannot encode a ${name}: this dialect has no such class`);
    return type;
  }

  #readTag({ reader, names }: Input, label: string): Type | undefined {
    const tag = reader.varint(label);
    if (tag === 0) return undefined;
    const known = tag > 1 ? this.#byId.get(tag - 2) : undefined;
    if (known) return known;
    const index = tag === 1 ? reader.varint(label) : Infinity;
    if (index < names.length) return names[index];
    const java = index === names.length ? readString(reader, label, true) : `number ${tag - 2}`;
    const type = java.length <= 512 ? this.#javaType(java) : undefined;
    if (!type) throw new ProtocolError(`Cannot read ${label}: unknown class ${java.slice(0, 512)}`);
    if (names.push(type) <= MAX_NAMES) return type;
    throw new ProtocolError(`Cannot read ${label}: it names over ${MAX_NAMES} classes`);
  }
}

function writeTag({ writer, names }: Output, type: Type): void {
  if (type.id !== undefined) return writer.varint(type.id + 2);
  const index = names.findIndex(({ java }) => java === type.java);
  writer.u8(1);
  writer.varint(index < 0 ? names.length : index);
  if (index >= 0) return;
  names.push(type);
  writeString(writer, type.java);
}

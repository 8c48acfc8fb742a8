// Enough of Java's serialization to read Spark's answers, whose failures are whole Throwables.
// It builds plain data, and no class on the wire means anything to it but a box.

import type { ByteReader } from "../byte_reader.ts";
import { ProtocolError } from "../protocol_error.ts";
import * as Java from "./stream_format.ts";

/** An object from a JVM. What its class writes by hand, such as a collection's members, is left out. */
export interface JavaObject {
  /** Its class on the JVM, such as `java.io.IOException`. */
  readonly className: string;
  /** Its serialized fields and those of its superclasses. They may refer back to it. */
  readonly fields: ReadonlyMap<string, unknown>;
}

class Description {
  flags = 0;
  readonly fields: [type: string, name: string][] = [];
  /** Its ancestors and then itself. Empty until it has been read whole. */
  lineage: Description[] = [];
  constructor(readonly name: string) {}
}

const FIELD = "a Java object";
const MAX_DEPTH = 200;
const MAX_ANCESTORS = 64;
const BOX = /^java\.lang\.(Boolean|Byte|Short|Integer|Long|Float|Double)$/;

/** Reads a whole stream of one object: null, a string, a boxed value, bytes, an array or a `JavaObject`. */
export function readJava(reader: ByteReader): unknown {
  if (reader.i32(FIELD) !== Java.HEADER) throw malformed("it is not Java serialization");
  return new ObjectInput(reader).value();
}

class ObjectInput {
  readonly #reader: ByteReader;
  readonly #handles: unknown[] = [];
  #depth = 0;

  constructor(reader: ByteReader) {
    this.#reader = reader;
  }

  value(): unknown {
    const value = this.#next();
    if (value instanceof Description) throw malformed("a class description stands for a value");
    return value;
  }

  #next(): unknown {
    if (++this.#depth > MAX_DEPTH) throw malformed("it is nested too deep");
    const value = this.#tagged(this.#reader.u8(FIELD));
    this.#depth--;
    return value;
  }

  #tagged(tag: number): unknown {
    const reader = this.#reader;
    switch (tag) {
      case Java.NULL:
        return null;
      case Java.REFERENCE: {
        const handle = reader.i32(FIELD) - Java.FIRST_HANDLE;
        if (handle in this.#handles) return this.#handles[handle];
        throw malformed("it refers to nothing");
      }
      case Java.STRING:
        return this.#remember(Java.readUtf(reader, FIELD));
      case Java.LONG_STRING:
        return this.#remember(Java.readUtf(reader, FIELD, Number(reader.i64(FIELD))));
      case Java.CLASS_DESCRIPTION:
        return this.#newDescription();
      case Java.CLASS:
        return this.#remember(this.#description().name);
      case Java.ENUM: {
        this.#description();
        const handle = this.#handles.push(null) - 1;
        return this.#handles[handle] = this.value();
      }
      case Java.ARRAY:
        return this.#array(this.#description());
      case Java.OBJECT:
        return this.#object(this.#description());
      default:
        throw malformed(`it has the tag ${tag}`);
    }
  }

  #newDescription(): Description {
    const reader = this.#reader;
    const description = this.#remember(new Description(Java.readUtf(reader, FIELD)));
    reader.skip(8, FIELD);
    description.flags = reader.u8(FIELD);
    for (let count = reader.i16(FIELD); count > 0; count--) {
      const type = String.fromCharCode(reader.u8(FIELD));
      description.fields.push([type, Java.readUtf(reader, FIELD)]);
      if (type === "L" || type === "[") this.value();
    }
    this.#skipHandWritten();
    const ancestors = reader.peek() === Java.NULL ? this.#next() : this.#description();
    description.lineage = [...(ancestors as Description | null)?.lineage ?? [], description];
    if (description.lineage.length > MAX_ANCESTORS) {
      throw malformed("a class has too many ancestors");
    }
    return description;
  }

  /** Only a complete one, so that no class can be its own ancestor. */
  #description(): Description {
    const description = this.#next();
    if (description instanceof Description && description.lineage.length > 0) return description;
    throw malformed("a class description is missing");
  }

  #array({ name }: Description): unknown {
    const count = this.#reader.i32(FIELD);
    if (name === "[B") return this.#remember(this.#reader.bytes(count, FIELD));
    if (count < 0 || count > this.#reader.remaining) throw malformed(`it claims ${count} elements`);
    const items = this.#remember<unknown[]>([]);
    while (items.length < count) items.push(this.#field(name[1]));
    return items;
  }

  #object(description: Description): unknown {
    const fields = new Map<string, unknown>();
    const handle = this.#handles.push({ className: description.name, fields }) - 1;
    this.#fill(fields, description);
    if (BOX.test(description.name)) this.#handles[handle] = fields.get("value");
    return this.#handles[handle];
  }

  #fill(fields: Map<string, unknown>, description: Description): void {
    if (description.flags & Java.IS_EXTERNALIZABLE) return this.#skipHandWritten();
    for (const { fields: declared, flags } of description.lineage) {
      for (const [type, name] of declared) fields.set(name, this.#field(type));
      if (flags & Java.HAS_WRITE_METHOD) this.#skipHandWritten();
    }
  }

  #field(type: string): unknown {
    const reader = this.#reader;
    if (type === "Z") return reader.u8(FIELD) !== 0;
    if (type === "B") return reader.u8(FIELD) << 24 >> 24;
    if (type === "S") return reader.i16(FIELD);
    if (type === "C") return String.fromCharCode(reader.i16(FIELD));
    if (type === "I") return reader.i32(FIELD);
    if (type === "J") return reader.i64(FIELD);
    if (type === "F") return reader.f32(FIELD);
    return type === "D" ? reader.f64(FIELD) : this.value();
  }

  #skipHandWritten(): void {
    const reader = this.#reader;
    for (let tag; (tag = reader.peek()) !== Java.END_BLOCK;) {
      if (tag !== Java.BLOCK && tag !== Java.LONG_BLOCK) this.#next();
      else {
        reader.skip(1, FIELD);
        reader.skip(tag === Java.BLOCK ? reader.u8(FIELD) : reader.i32(FIELD), FIELD);
      }
    }
    reader.skip(1, FIELD);
  }

  #remember<T>(value: T): T {
    this.#handles.push(value);
    return value;
  }
}

function malformed(why: string): ProtocolError {
  return new ProtocolError(`Cannot read ${FIELD}: ${why}`);
}

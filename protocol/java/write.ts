import type { ByteWriter } from "../byte_writer.ts";
import * as Java from "./stream_format.ts";

/** An instance of a plain serializable class whose only field is a `String`. */
export class JavaRecord {
  constructor(
    readonly className: string,
    readonly serialVersionUid: bigint,
    readonly field: string,
    readonly value: string,
  ) {}
}

/** Writes a whole Java serialization stream of a string, a boolean, bytes or null. */
export function writeJava(writer: ByteWriter, value: unknown): void {
  writer.i32(Java.HEADER);
  if (value === null || value === undefined) writer.u8(Java.NULL);
  else if (typeof value === "string") writeString(writer, value);
  else if (typeof value === "boolean") {
    writeClass(writer, Java.OBJECT, "java.lang.Boolean", -3665804199014368530n, "Z", "value");
    writer.u8(+value);
  } else if (value instanceof Uint8Array) {
    writeClass(writer, Java.ARRAY, "[B", -5984413125824719648n);
    writer.i32(value.length);
    writer.bytes(value);
  } else if (value instanceof JavaRecord) {
    writeClass(writer, Java.OBJECT, value.className, value.serialVersionUid, "L", value.field);
    writeString(writer, value.value);
  } else {throw new TypeError(
      "Cannot send that to a JVM: expected a string, a boolean, bytes or null",
    );}
}

function writeString(writer: ByteWriter, text: string): void {
  const bytes = Java.modifiedUtf8(text);
  const isLong = bytes.length > Java.MAX_UTF_BYTES;
  writer.u8(isLong ? Java.LONG_STRING : Java.STRING);
  if (isLong) writer.i64(BigInt(bytes.length));
  else writer.i16(bytes.length);
  writer.bytes(bytes);
}

/** Starts an object of a class with at most one field, and no serializable superclass. */
function writeClass(
  writer: ByteWriter,
  tag: number,
  name: string,
  uid: bigint,
  type?: string,
  field = "",
): void {
  writer.u8(tag);
  writer.u8(Java.CLASS_DESCRIPTION);
  Java.writeUtf(writer, name);
  writer.i64(uid);
  writer.u8(Java.IS_SERIALIZABLE);
  writer.i16(type ? 1 : 0);
  if (type) {
    writer.u8(type.charCodeAt(0));
    Java.writeUtf(writer, field);
    if (type === "L") writeString(writer, "Ljava/lang/String;");
  }
  writer.u8(Java.END_BLOCK);
  writer.u8(Java.NULL);
}

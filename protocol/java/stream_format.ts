// The constants of java.io.ObjectStreamConstants, and DataOutput's strings.

import { ByteReader } from "../byte_reader.ts";
import { ByteWriter } from "../byte_writer.ts";
import { readJavaChars, writeJavaChars } from "../java_chars.ts";

/** The magic number and the version. */
export const HEADER = 0xaced0005 | 0;

export const NULL = 0x70;
export const REFERENCE = 0x71;
export const CLASS_DESCRIPTION = 0x72;
export const OBJECT = 0x73;
export const STRING = 0x74;
export const ARRAY = 0x75;
export const CLASS = 0x76;
export const BLOCK = 0x77;
export const END_BLOCK = 0x78;
export const LONG_BLOCK = 0x7a;
export const LONG_STRING = 0x7c;
export const ENUM = 0x7e;

export const FIRST_HANDLE = 0x7e0000;
export const HAS_WRITE_METHOD = 0x01;
export const IS_SERIALIZABLE = 0x02;
export const IS_EXTERNALIZABLE = 0x04;

export const MAX_UTF_BYTES = 0xffff;

export function modifiedUtf8(text: string): Uint8Array {
  const writer = new ByteWriter();
  writeJavaChars(writer, text, 2);
  return writer.takeChunk();
}

/** A u16 length, then modified UTF-8. */
export function writeUtf(writer: ByteWriter, text: string): void {
  const bytes = modifiedUtf8(text);
  if (bytes.length > MAX_UTF_BYTES) throw new RangeError("Cannot send a name of over 65535 bytes");
  writer.i16(bytes.length);
  writer.bytes(bytes);
}

export function readUtf(
  reader: ByteReader,
  field: string,
  length = reader.i16(field) & 0xffff,
): string {
  return readJavaChars(new ByteReader().reset(reader.bytes(length, field)), field);
}

// Java codes each UTF-16 unit alone, in one to three bytes shaped like UTF-8. A surrogate pair
// takes six bytes, and half of one survives, so TextEncoder and TextDecoder would both be wrong.

import type { ByteReader } from "./byte_reader.ts";
import type { ByteWriter } from "./byte_writer.ts";

const UNITS_PER_PIECE = 4096;

/** Kryo writes NUL as one byte, and `DataOutput.writeUTF` as two. */
export function writeJavaChars(writer: ByteWriter, text: string, nulBytes: 1 | 2 = 1): void {
  if ((nulBytes === 1 || !text.includes("\0")) && writer.tryAscii(text)) return;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    if (unit < 0x80 && (unit > 0 || nulBytes === 1)) writer.u8(unit);
    else if (unit < 0x800) writer.i16(0xc080 | unit >> 6 << 8 | unit & 0x3f);
    else {
      writer.u8(0xe0 | unit >> 12);
      writer.i16(0x8080 | (unit >> 6 & 0x3f) << 8 | unit & 0x3f);
    }
  }
}

/** Reads `count` units, or without a count all that remain. */
export function readJavaChars(reader: ByteReader, field: string, count?: number): string {
  let text = "";
  const units: number[] = [];
  while (count === undefined ? reader.remaining > 0 : count-- > 0) {
    const first = reader.u8(field);
    if (first < 0x80) units.push(first);
    else if (first < 0xe0) units.push((first & 0x1f) << 6 | reader.u8(field) & 0x3f);
    else {units.push(
        (first & 0x0f) << 12 | (reader.u8(field) & 0x3f) << 6 | reader.u8(field) & 0x3f,
      );}
    if (units.length === UNITS_PER_PIECE) text += String.fromCharCode(...units.splice(0));
  }
  return text + String.fromCharCode(...units);
}

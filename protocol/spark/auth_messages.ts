// The handshakes' messages, which are the bodies of ordinary RPCs.
//
//   SaslMessage = ea | str appId | i32 size, ignored | token
//   AuthMessage = fb | str appId | bytes salt | bytes sealed public key

import { ByteReader, type Bytes } from "../byte_reader.ts";
import { ByteWriter, encodeUtf8 } from "../byte_writer.ts";

export const SASL_TAG = 0xea;
export const AES_TAG = 0xfb;

export function encodeAuthMessage(tag: number, appId: string, ...parts: Uint8Array[]): Bytes {
  const writer = new ByteWriter();
  writer.u8(tag);
  for (const part of [encodeUtf8(appId), ...parts]) {
    writer.i32(part.length);
    writer.bytes(part);
  }
  return writer.takeChunk();
}

export function decodeSaslMessage(body: Uint8Array): { appId: string; token: Bytes } {
  const [reader, appId] = start(body);
  reader.skip(4, "SaslMessage.token");
  return { appId, token: reader.bytes(reader.remaining, "SaslMessage.token") };
}

export function decodeAesMessage(body: Uint8Array): { appId: string; salt: Bytes; sealed: Bytes } {
  const [reader, appId] = start(body);
  const sized = (field: string) => reader.bytes(reader.i32(field), field);
  return { appId, salt: sized("AuthMessage.salt"), sealed: sized("AuthMessage.ciphertext") };
}

function start(body: Uint8Array): [ByteReader, string] {
  const reader = new ByteReader().reset(body, 1);
  return [reader, reader.utf8(reader.i32("appId"), "appId")];
}

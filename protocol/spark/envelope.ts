// The body of an ask or a send in Spark's NettyRpcEnv: its RequestMessage.
//
//   envelope = address of the sender | address of the receiver | utf endpoint | Java serialization
//   address  = 00 | 01 utf host i32 port

import { ByteReader, type Bytes } from "../byte_reader.ts";
import { ByteWriter } from "../byte_writer.ts";
import { readJava } from "../java/read.ts";
import { readUtf, writeUtf } from "../java/stream_format.ts";
import { writeJava } from "../java/write.ts";
import { ProtocolError } from "../protocol_error.ts";

/** Null for a process that does not listen, and is answered on the same connection. */
type RpcAddress = { readonly host: string; readonly port: number } | null;

interface Envelope {
  readonly sender: RpcAddress;
  readonly receiver: RpcAddress;
  readonly endpoint: string;
  readonly content: unknown;
}

export function encodeEnvelope({ sender, receiver, endpoint, content }: Envelope): Bytes {
  const writer = new ByteWriter();
  for (const address of [sender, receiver]) {
    writer.u8(address ? 1 : 0);
    if (!address) continue;
    writeUtf(writer, address.host);
    writer.i32(address.port);
  }
  writeUtf(writer, endpoint);
  writeJava(writer, content);
  return writer.takeChunk();
}

export function decodeEnvelope(body: Uint8Array): Envelope {
  const reader = new ByteReader().reset(body);
  const [sender, receiver] = [readAddress(reader), readAddress(reader)];
  return {
    sender,
    receiver,
    endpoint: readUtf(reader, "an endpoint's name"),
    content: readJava(reader),
  };
}

function readAddress(reader: ByteReader): RpcAddress {
  const field = "an envelope's address";
  const isPresent = reader.u8(field);
  if (isPresent > 1) throw new ProtocolError("Cannot read the message: it has no Spark envelope");
  return isPresent ? { host: readUtf(reader, field), port: reader.i32(field) } : null;
}

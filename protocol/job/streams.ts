//  frame   = i32 length, not counting itself | one Kryo object graph
//  message = frame(MessageHeader) | frame(payload)

import { ByteReader } from "../byte_reader.ts";
import type { ByteWriter } from "../byte_writer.ts";
import { DecoderStream } from "../decoder_stream.ts";
import { EncoderStream } from "../encoder_stream.ts";
import { type FrameFormat, u32At } from "../frame_decoder.ts";
import { badPrefix } from "../prefix.ts";
import { ProtocolError } from "../protocol_error.ts";
import type { Kryo, KryoObject, KryoValue } from "./kryo.ts";

const PREFIX_BYTES = 4;

/** The default of `rpc.max.size` in Hive and in Livy. */
const DEFAULT_MAX_BYTES = 50 * 1024 * 1024;

/** A call, or the answer that repeats its id. */
export interface JobMessage {
  /** Chosen by the caller. Each direction counts its own. */
  readonly id: bigint;
  /** A `REPLY` or an `ERROR` answers the `CALL` with the same id. */
  readonly type: "CALL" | "REPLY" | "ERROR";
  /** The request or the result. That of an `ERROR` is its text. */
  readonly payload: KryoValue;
}

/** A message as it is read. */
export interface DecodedJobMessage extends JobMessage {
  /** The payload's size on the wire. */
  readonly size: number;
  /** Why the payload is null, if it could not be read. The caller can still be told. */
  readonly failure?: ProtocolError;
}

/** The job protocol's framing, for `FrameDecoderStream`. */
export function jobFrames(maxBytes: number = DEFAULT_MAX_BYTES): FrameFormat {
  return {
    prefixBytes: PREFIX_BYTES,
    frameBytes(bytes, start) {
      const length = u32At(bytes, start);
      if (length > 0 && length <= maxBytes) return PREFIX_BYTES + length;
      throw badPrefix(bytes.subarray(start, start + PREFIX_BYTES), length, 1, maxBytes);
    },
    rawBytesAfter: () => 0,
  };
}

export function writeJobFrame(
  writer: ByteWriter,
  kryo: Kryo,
  value: KryoValue,
  maxBytes: number = DEFAULT_MAX_BYTES,
): void {
  const start = writer.length;
  writer.i32(0);
  kryo.write(writer, value);
  const length = writer.length - start - PREFIX_BYTES;
  checkJobMessageSize(length, maxBytes);
  writer.patchU32(start, length);
}

export function readJobFrame(frame: Uint8Array, kryo: Kryo): KryoValue {
  return kryo.read(new ByteReader().reset(frame, PREFIX_BYTES));
}

export function checkJobMessageSize(size: number, maxBytes: number): void {
  if (size <= maxBytes) return;
  throw new RangeError(`Cannot send a message of ${size} bytes: rpc.max.size is ${maxBytes}`);
}

/** Turns batches of job messages into bytes, each header directly followed by its payload. */
export class JobEncoderStream extends EncoderStream<JobMessage> {
  /** A payload of over `maxBytes`, by default 50 MiB, fails the stream with a `RangeError`. */
  constructor(kryo: Kryo, maxBytes: number = DEFAULT_MAX_BYTES) {
    super((writer, { id, type, payload }) => {
      writeJobFrame(writer, kryo, { $: "MessageHeader", id, type });
      writeJobFrame(writer, kryo, payload, maxBytes);
    });
  }
}

/** Turns batches of frames into batches of job messages, pairing each header with its payload. */
export class JobDecoderStream extends DecoderStream<DecodedJobMessage> {
  /** A bad header fails the stream. A payload that `kryo` cannot read only sets `failure`. */
  constructor(kryo: Kryo) {
    let header: JobMessage | undefined;
    super((frames, reader) => {
      const messages: DecodedJobMessage[] = [];
      for (const { block, start, end } of frames) {
        reader.reset(block, start + PREFIX_BYTES, end);
        if (header) messages.push(withPayload(header, kryo, reader));
        header = header ? undefined : readHeader(kryo, reader);
      }
      return messages;
    }, () => {
      if (header) throw new ProtocolError("The input ended between a header and its payload");
    });
  }
}

function readHeader(kryo: Kryo, reader: ByteReader): JobMessage {
  const header = kryo.read(reader) as KryoObject | null;
  if (header?.$ === "MessageHeader" && header.type) return header as unknown as JobMessage;
  throw new ProtocolError("Cannot read a frame where a MessageHeader was due");
}

function withPayload({ id, type }: JobMessage, kryo: Kryo, reader: ByteReader): DecodedJobMessage {
  const size = reader.remaining;
  try {
    return { id, type, payload: kryo.read(reader), size };
  } catch (failure) {
    if (!(failure instanceof ProtocolError)) throw failure;
    return { id, type, payload: null, size, failure };
  }
}

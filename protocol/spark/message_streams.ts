import type { ByteWriter } from "../byte_writer.ts";
import { DecoderStream } from "../decoder_stream.ts";
import { EncoderStream } from "../encoder_stream.ts";
import { PREFIX_BYTES, readMessage, writeMessage } from "./codec.ts";
import type { Inbound, Outbound } from "./messages.ts";

/**
 * Turns batches of frames into batches of messages. The body of a `StreamResponse` or an
 * `UploadStream` comes after it, as `RawBytes` items.
 */
export class MessageDecoderStream extends DecoderStream<Inbound> {
  constructor() {
    super((frames, reader) =>
      frames.map(({ block, start, end, raw }) =>
        raw
          ? { type: "RawBytes", bytes: block.subarray(start, end) }
          : readMessage(reader.reset(block, start + PREFIX_BYTES, end))
      )
    );
  }
}

/**
 * Turns batches of messages into bytes. Send the body of a `StreamResponse` or an `UploadStream`
 * after it, as `RawBytes` items.
 *
 * @example There and back
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { FrameDecoderStream, MessageDecoderStream, type Outbound } from "../../mod.ts";
 * const batch: Outbound[] = [
 *   { type: "StreamResponse", streamId: "/files/a", byteCount: 2n },
 *   { type: "RawBytes", bytes: Uint8Array.of(1, 2) },
 * ];
 * const decoded = ReadableStream.from([batch])
 *   .pipeThrough(new MessageEncoderStream())
 *   .pipeThrough(new FrameDecoderStream())
 *   .pipeThrough(new MessageDecoderStream());
 * assertEquals<Outbound[][]>(await Array.fromAsync(decoded), [batch]);
 * ```
 */
export class MessageEncoderStream extends EncoderStream<Outbound> {
  constructor() {
    super(writeOutbound);
  }
}

function writeOutbound(writer: ByteWriter, item: Outbound): void {
  if (item.type === "RawBytes") writer.body(item.bytes);
  else if (item.type === "FrameStart") writeMessage(writer, item.message, item.byteCount);
  else writeMessage(writer, item);
}

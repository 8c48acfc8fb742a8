import { ByteReader } from "../byte_reader.ts";
import { type FrameFormat, u32At } from "../frame_decoder.ts";
import { ProtocolError } from "../protocol_error.ts";
import { LAYOUTS, MAX_FRAME_BYTES, PREFIX_BYTES, readMessage } from "./codec.ts";
import type { Message } from "./messages.ts";

/** Spark's framing, for frames of up to `maxFrameBytes`. The default is Spark's own 2 GiB. */
export function sparkFrames(maxFrameBytes: number = MAX_FRAME_BYTES): FrameFormat {
  return {
    prefixBytes: PREFIX_BYTES,

    frameBytes(bytes, start) {
      const length = u32At(bytes, start + 4);
      if (u32At(bytes, start) === 0 && length > PREFIX_BYTES && length <= maxFrameBytes) {
        return length;
      }
      throw badPrefix(bytes.subarray(start, start + PREFIX_BYTES), maxFrameBytes);
    },

    rawBytesAfter(bytes, start, end) {
      if (!LAYOUTS[bytes[start + PREFIX_BYTES]]?.hasRawBody) return 0;
      const message = readMessage(new ByteReader().reset(bytes, start + PREFIX_BYTES, end));
      return Number((message as Message<"StreamResponse" | "UploadStream">).byteCount);
    },
  };
}

function badPrefix(prefix: Uint8Array, maxFrameBytes: number): ProtocolError {
  const foreign = foreignProtocol(prefix);
  if (foreign) return new ProtocolError(`The peer seems to speak ${foreign}, not Spark's protocol`);
  const length = new ByteReader().reset(prefix).i64("the frame's length");
  return new ProtocolError(
    `Cannot read a frame of ${length} bytes: the size must be from 9 to ${maxFrameBytes}`,
  );
}

function foreignProtocol(prefix: Uint8Array): string | undefined {
  const text = String.fromCharCode(...prefix);
  if (/^((GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT|TRACE|PRI) |HTTP\/)/.test(text)) {
    return "HTTP";
  }
  // A handshake or alert record, then the major version.
  if ((prefix[0] === 0x16 || prefix[0] === 0x15) && prefix[1] === 3) return "TLS";
}

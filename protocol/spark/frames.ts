import { ByteReader } from "../byte_reader.ts";
import { type FrameFormat, u32At } from "../frame_decoder.ts";
import { badPrefix } from "../prefix.ts";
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
      const prefix = bytes.subarray(start, start + PREFIX_BYTES);
      const claimed = new ByteReader().reset(prefix).i64("the frame's length");
      throw badPrefix(prefix, claimed, PREFIX_BYTES + 1, maxFrameBytes);
    },

    rawBytesAfter(bytes, start, end) {
      if (!LAYOUTS[bytes[start + PREFIX_BYTES]]?.hasRawBody) return 0;
      const message = readMessage(new ByteReader().reset(bytes, start + PREFIX_BYTES, end));
      return Number((message as Message<"StreamResponse" | "UploadStream">).byteCount);
    },
  };
}

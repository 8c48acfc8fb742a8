import { assertEquals } from "@std/assert";
import { decodeBlockMessage, decodeMessage, encodeBlockMessage } from "../../../mod.ts";
import { encodeMessage } from "../../../mod.ts";
import { ByteReader } from "../../../protocol/byte_reader.ts";
import { concat } from "../../../protocol/byte_writer.ts";
import { FrameDecoder, type FrameFormat } from "../../../protocol/frame_decoder.ts";
import { readJava } from "../../../protocol/java/read.ts";
import { decodeEnvelope, encodeEnvelope } from "../../../protocol/spark/envelope.ts";
import { sparkFrames } from "../../../protocol/spark/frames.ts";
import { encodeSparkReply } from "../../../rpc/spark_messages.ts";
import blocks from "../../vectors/spark-block-transfer.json" with { type: "json" };
import frames from "../../vectors/spark-frames.json" with { type: "json" };
import rpcEnv from "../../vectors/spark-rpc-env.json" with { type: "json" };
import { chunked, type Input, repeat } from "./mutate.ts";
import { bytesIn, hex, PROTOCOL_ERROR, type Target } from "./target.ts";

const FRAMES = bytesIn(frames, /^frameHex$/);
const WITH_BODIES = frames.frames.map((it) => hex(it.frameHex + it.afterFrameHex));
const RPC_BODIES = bytesIn(rpcEnv, /hex$/i);

const isWritable = (value: unknown) =>
  value === null || value instanceof Uint8Array || ["string", "boolean"].includes(typeof value);
const decodeJava = (input: Uint8Array) => readJava(new ByteReader().reset(input));

/** However the input is split, the same frames come out, and they add up to it. */
export function framing(format: FrameFormat, frames: Input[]): Target {
  const cut = (chunks: Input[]) => {
    const decoder = new FrameDecoder(format);
    const frames = chunks.flatMap((chunk) => decoder.push(chunk));
    decoder.end();
    return frames;
  };
  const sizes = (frames: ReturnType<typeof cut>) =>
    frames.filter(({ raw }) => !raw).map(({ start, end }) => end - start).join();
  return {
    count: 50_000,
    seeds: frames.map((_, i) => concat(frames.slice(i, i + 3))),
    refusal: PROTOCOL_ERROR,
    parse: (input, random) => cut(chunked(input, random)),
    check(frames: ReturnType<typeof cut>, input) {
      assertEquals(concat(frames.map((it) => it.block.subarray(it.start, it.end))), input);
      assertEquals(sizes(frames), sizes(cut([input])));
    },
  };
}

export const SPARK_TARGETS: Record<string, Target> = {
  "Spark frames": framing(sparkFrames(), WITH_BODIES.filter(({ length }) => length < 1000)),
  "Spark messages": {
    count: 80_000,
    seeds: FRAMES.map((frame) => frame.slice(8)),
    refusal: PROTOCOL_ERROR,
    parse: (input) =>
      decodeMessage(concat([hex((input.length + 8).toString(16).padStart(16, "0")), input])),
    check: (message) => assertEquals(decodeMessage(encodeMessage(message)), message),
  },
  "block messages": {
    count: 80_000,
    seeds: bytesIn(blocks, /^hex$/),
    refusal: PROTOCOL_ERROR,
    parse: decodeBlockMessage,
    check: (message) => assertEquals(decodeBlockMessage(encodeBlockMessage(message)), message),
  },
  "RPC envelopes": {
    count: 40_000,
    seeds: [...bytesIn(rpcEnv.envelopes, /^hex$/), ...bytesIn(rpcEnv.asks, /^requestHex$/)],
    refusal: PROTOCOL_ERROR,
    parse: decodeEnvelope,
    check(read) {
      const envelope = { ...read, content: isWritable(read.content) ? read.content : null };
      assertEquals(decodeEnvelope(encodeEnvelope(envelope)), envelope);
    },
  },
  "Java serialization": {
    count: 60_000,
    seeds: RPC_BODIES.filter((body) => body[0] === 0xac),
    // Arrays within arrays, and classes that each have a new superclass.
    extremes: ["75 71007e0000 00000001", "72 000141 0000000000000000 02 0000 78"].map((level) =>
      concat([
        hex("aced0005 75 72 00025b4c 0000000000000000 02 0000 78 70 00000001"),
        repeat(hex(level), 20_000),
      ])
    ),
    refusal: PROTOCOL_ERROR,
    parse: decodeJava,
    check: (value) => isWritable(value) && assertEquals(decodeJava(encodeSparkReply(value)), value),
  },
};

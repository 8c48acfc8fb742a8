import { assertEquals } from "@std/assert";
import { classesOf, type Dialect, FrameDecoderStream, JobDecoderStream } from "../../../mod.ts";
import { jobFrames, Kryo } from "../../../mod.ts";
import { ByteReader } from "../../../protocol/byte_reader.ts";
import { concat } from "../../../protocol/byte_writer.ts";
import { writeString } from "../../../protocol/job/kryo_scalars.ts";
import { writeJobFrame } from "../../../protocol/job/streams.ts";
import { encodeWith } from "../../../protocol/value/encode.ts";
import containers from "../../vectors/kryo-containers.json" with { type: "json" };
import hive2 from "../../vectors/kryo-hive2.json" with { type: "json" };
import hive3 from "../../vectors/kryo-hive3.json" with { type: "json" };
import livy from "../../vectors/kryo-livy.json" with { type: "json" };
import primitives from "../../vectors/kryo-primitives.json" with { type: "json" };
import sasl from "../../vectors/kryo-sasl.json" with { type: "json" };
import { chunked, repeat } from "./mutate.ts";
import { framing } from "./spark_targets.ts";
import { bytesIn, hex, PROTOCOL_ERROR, type Target } from "./target.ts";

const LIVY = new Kryo(classesOf("livy"));

/** The start of a new object of a class that has not been named before. */
const objectOf = (java: string) =>
  concat([hex("0100"), encodeWith((writer) => writeString(writer, java)), hex("01")]);

/** Back-references can make a cycle, which our writer has no way to say. */
function isTree(value: unknown, seen = new Set()): boolean {
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return true;
  return !seen.has(value) && Object.values(value).every((it) => isTree(it, seen.add(value)));
}

function graphs(dialect: Dialect, count: number, ...vectors: unknown[]): Target {
  const kryo = new Kryo(classesOf(dialect));
  const parse = (input: Uint8Array) => kryo.read(new ByteReader().reset(input));
  return {
    count,
    seeds: bytesIn(vectors, /^hex$/),
    extremes: [
      concat([objectOf("java.util.ArrayList"), repeat(hex("01 0100 01"), 50_000)]),
      concat([objectOf(`${"[".repeat(255)}I`), hex("01")]),
      encodeWith((writer) => {
        writer.bytes(objectOf("java.util.ArrayList"));
        writer.varint(10_000);
        for (let i = 1; i <= 10_000; i++) {
          writer.u8(1);
          writer.varint(i);
          writeString(writer, `${"[".repeat(16)}I`);
          writer.u8(0);
        }
      }),
    ],
    refusal: PROTOCOL_ERROR,
    parse,
    check: (value) =>
      isTree(value) && assertEquals(parse(encodeWith((to) => kryo.write(to, value))), value),
  };
}

const MESSAGES = bytesIn(livy, /^hex$/).map((payload, i) =>
  encodeWith((writer) => {
    writeJobFrame(writer, LIVY, { $: "MessageHeader", id: BigInt(i), type: "CALL" });
    writer.i32(payload.length);
    writer.bytes(payload);
  })
);

export const JOB_TARGETS: Record<string, Target> = {
  "job frames": framing(jobFrames(), bytesIn(sasl.handshakes[0], /^hex$/)),
  "job messages": {
    count: 10_000,
    seeds: MESSAGES,
    refusal: PROTOCOL_ERROR,
    parse: (input, random) =>
      Array.fromAsync(
        ReadableStream.from(chunked(input, random))
          .pipeThrough(new FrameDecoderStream(jobFrames()))
          .pipeThrough(new JobDecoderStream(LIVY)),
      ),
  },
  "Kryo of Livy": graphs("livy", 120_000, primitives, containers, livy),
  "Kryo of Hive 2": graphs("hive2", 30_000, hive2),
  "Kryo of Hive 3": graphs("hive3", 30_000, hive3),
};

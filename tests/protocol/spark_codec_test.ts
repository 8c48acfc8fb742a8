import { assert, assertEquals, assertLess, assertRejects, assertThrows } from "@std/assert";
import { decodeHex, encodeHex } from "@std/encoding";
import {
  decodeMessage,
  encodeMessage,
  FrameDecoderStream,
  type Inbound,
  type Message,
  MessageDecoderStream,
  MessageEncoderStream,
  MESSAGES,
  ProtocolError,
  sparkFrames,
} from "../../mod.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { FrameDecoder } from "../../protocol/frame_decoder.ts";
import { bytes, pattern, seeded, test } from "../helpers.ts";
import vectors from "../vectors/spark-frames.json" with { type: "json" };

function messageOf({ type, fields }: { type: string; fields: object }): Message {
  const kinds: Record<string, string> = MESSAGES[type as keyof typeof MESSAGES].fields;
  const entries = Object.entries(fields).map(([name, value]) => {
    if (name.endsWith("Hex")) return [name.slice(0, -3), decodeHex(value)];
    return [name, ["i64", "rawSize"].includes(kinds[name]) ? BigInt(value) : value];
  });
  return { type, ...Object.fromEntries(entries) };
}

/** Decodes through the streams, with the pieces of each raw body joined. */
async function decode(chunks: Iterable<Uint8Array>): Promise<Inbound[]> {
  const batches = ReadableStream.from(chunks).pipeThrough(new FrameDecoderStream())
    .pipeThrough(new MessageDecoderStream());
  const items: Inbound[] = [];
  for (const item of (await Array.fromAsync(batches)).flat()) {
    const last = items.at(-1);
    if (item.type !== "RawBytes" || last?.type !== "RawBytes") items.push(item);
    else items[items.length - 1] = { type: "RawBytes", bytes: concat([last.bytes, item.bytes]) };
  }
  return items;
}

function* split(input: Uint8Array, size: () => number) {
  for (let at = 0; at < input.length;) yield input.subarray(at, at += size());
}

function randomItems(random: (limit: number) => number): Inbound[] {
  const data = () => pattern(random(20) === 0 ? random(300_000) : random(40), random(256));
  const i32 = () => random(2 ** 32) | 0;
  const values: Record<string, () => unknown> = {
    i32,
    i64: () => BigInt(i32()) << 32n | BigInt(i32() >>> 0),
    string: () =>
      Array.from({ length: random(9) }, () => [..."a\0é世😀\uFEFF"][random(6)]).join(""),
    rawSize: () => BigInt(data().length),
  };
  return Array.from({ length: 1 + random(12) }).flatMap((): Inbound[] => {
    const [type, { fields }] = Object.entries(MESSAGES)[random(13)];
    const entries = Object.entries(fields).map(([name, kind]) => [name, (values[kind] ?? data)()]);
    const message = { type, ...Object.fromEntries(entries) };
    if (!message.byteCount) return [message];
    return [message, { type: "RawBytes", bytes: pattern(Number(message.byteCount)) }];
  });
}

const wire = (item: Inbound) => item.type === "RawBytes" ? item.bytes : encodeMessage(item);

test("encodeMessage() writes the bytes that Spark writes", () => {
  for (const vector of [...vectors.frames, ...vectors.encodeOnly]) {
    assertEquals(encodeHex(encodeMessage(messageOf(vector))), vector.frameHex, vector.name);
  }
  assertEquals(new Set(vectors.frames.map(({ type }) => type)), new Set(Object.keys(MESSAGES)));
});

test("encodeMessage() refuses a field that it would have to alter", () => {
  const request = { type: "ChunkFetchRequest", streamId: 1n, chunkIndex: 0 } as const;
  assertThrows(() => encodeMessage({ ...request, streamId: 1n << 63n }), TypeError, "streamId");
  assertThrows(() => encodeMessage({ ...request, chunkIndex: 1.5 }), TypeError, "chunkIndex");
  assertThrows(() => encodeMessage({ type: "OneWayMessage", body: "a" as never }), TypeError);
});

test("decodeMessage() reads what Spark reads, and refuses what Spark refuses", async () => {
  for (const vector of [...vectors.frames, ...vectors.decodeOnly]) {
    assertEquals(decodeMessage(decodeHex(vector.frameHex)), messageOf(vector), vector.name);
  }
  for (const { name, hex } of vectors.invalid) {
    assertThrows(() => decodeMessage(decodeHex(hex)), ProtocolError, "", name);
    await assertRejects(() => decode([decodeHex(hex)]), ProtocolError, "", name);
  }
});

test("the streams read Spark's bytes whole, byte by byte and split at every offset", async () => {
  const typical = vectors.frames.filter(({ name }) => name.endsWith("typical"));
  const input = decodeHex(typical.map((v) => v.frameHex + v.afterFrameHex).join(""));
  const expected = typical.flatMap((vector): Inbound[] => [
    messageOf(vector),
    ...vector.afterFrameHex
      ? [{ type: "RawBytes", bytes: decodeHex(vector.afterFrameHex) } as const]
      : [],
  ]);
  assertEquals(await decode(split(input, () => 1)), expected);
  for (let at = 0; at <= input.length; at++) {
    assertEquals(await decode([input.subarray(0, at), input.subarray(at)]), expected);
  }
});

test("random messages survive the streams, however the input is split", async () => {
  for (let seed = 0; seed < 150; seed++) {
    const random = seeded(seed);
    const items = randomItems(random);
    const batches = ReadableStream.from(items.map((item) => [item]));
    const input = concat(await Array.fromAsync(batches.pipeThrough(new MessageEncoderStream())));
    assertEquals(input, concat(items.map(wire)), `seed ${seed}`);
    const largest = 1 + random(input.length);
    assertEquals(await decode(split(input, () => 1 + random(largest))), items, `seed ${seed}`);
  }
});

test("random input that is cut short is an error, unless it ends between messages", async () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed);
    const items = randomItems(random);
    const index = random(items.length);
    const last = wire(items[index]);
    const kept = random(last.length);
    const input = [...items.slice(0, index).map(wire), last.subarray(0, kept)];
    if (kept > 0 || items[index].type === "RawBytes") {
      await assertRejects(() => decode(input), ProtocolError, "The input ended", `seed ${seed}`);
    } else assertEquals(await decode(input), items.slice(0, index), `seed ${seed}`);
  }
});

test("a length inside a frame that overruns it is an error that names the field", () => {
  const cases = [
    [{ type: "StreamRequest", streamId: "abc" }, 9, "StreamRequest.streamId"],
    [{ type: "RpcFailure", requestId: 1n, error: "abc" }, 17, "RpcFailure.error"],
    [{ type: "UploadStream", requestId: 1n, meta: bytes("a"), byteCount: 0n }, 17, "Stream.meta"],
  ] as const;
  for (const [message, offset, field] of cases) {
    const frame = encodeMessage(message);
    for (const length of [-1, 2 ** 31 - 1, frame.length - offset - 4 + 1]) {
      new DataView(frame.buffer).setInt32(offset, length);
      assertThrows(() => decodeMessage(frame), ProtocolError, field);
    }
  }
  const negative = encodeMessage({ type: "StreamResponse", streamId: "", byteCount: -1n });
  assertThrows(() => decodeMessage(negative), ProtocolError, "StreamResponse.byteCount");
});

test("FrameDecoder judges a frame by its first eight bytes", () => {
  const push = (input: Uint8Array) => () => new FrameDecoder(sparkFrames(1000)).push(input);
  assertThrows(push(decodeHex("00000000000003e9")), ProtocolError, "1001 bytes");
  assertThrows(push(bytes("GET / HT")), ProtocolError, "seems to speak HTTP");
  assertThrows(push(decodeHex("1603010200010001")), ProtocolError, "seems to speak TLS");
});

test("FrameDecoder copies a large frame that comes in 1 KiB pieces about once", () => {
  const { set } = Uint8Array.prototype;
  for (const size of [8 << 20, 64 << 20]) {
    const frame = encodeMessage({ type: "OneWayMessage", body: pattern(size) });
    const decoder = new FrameDecoder(sparkFrames());
    let copied = 0;
    Uint8Array.prototype.set = function (source, offset) {
      copied += source.length;
      set.call(this, source, offset);
    };
    try {
      const [{ block }] = [...split(frame, () => 1024)].flatMap((piece) => decoder.push(piece));
      assertEquals(block, frame);
      assertEquals(block.buffer.byteLength, frame.length);
    } finally {
      Reflect.deleteProperty(Uint8Array.prototype, "set");
    }
    assert(copied >= size);
    assertLess(copied, 2.2 * size);
  }
});

test("FrameDecoder keeps nothing of its input, and a small frame pins little", () => {
  const small = encodeMessage({ type: "OneWayMessage", body: bytes("keep") });
  const large = encodeMessage({ type: "OneWayMessage", body: pattern(100_000) });
  const input = concat([large, small, large]);
  const [, { block, start, end }] = new FrameDecoder(sparkFrames()).push(input);
  input.fill(0);
  assertEquals(block.slice(start, end), small);
  assertEquals(block.buffer.byteLength, small.length);
});

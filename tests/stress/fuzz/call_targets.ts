import { assert, assertEquals } from "@std/assert";
import { decodeValue, encodeMessage, encodeValue, memoryPair, RpcEnv } from "../../../mod.ts";
import { ByteReader } from "../../../protocol/byte_reader.ts";
import { concat } from "../../../protocol/byte_writer.ts";
import * as Typed from "../../../protocol/typed/messages.ts";
import { readValue } from "../../../protocol/value/decode.ts";
import { encodeWith } from "../../../protocol/value/encode.ts";
import { WindowedCarrier } from "../../../transport/carriers/windowed.ts";
import { ignore } from "../../../transport/waiting.ts";
import { pattern } from "../../helpers.ts";
import { chunked, type Input, repeat } from "./mutate.ts";
import { hex, PROTOCOL_ERROR, type Target } from "./target.ts";

const VALUES = [
  [undefined, null, true, false, 0, 127, 128, -1, 2 ** 31, 0.1, NaN, -0, new Date(1e12)],
  [0n, -255n, 2n ** 53n, -(2n ** 64n), 2n ** 200n, new Uint8Array(0), pattern(20)],
  ["", "a".repeat(63), "b".repeat(130), "\0é世😀", "\uFEFFbom", "half \ud800", "é".repeat(70)],
  { id: 7, name: "Ada", tags: ["a", "b"], at: { x: 0.5, y: [[[{}]]] }, "é": 1, 12: 2, 900: 3 },
  [{ id: 1, name: "a" }, { id: 2, name: "b" }, { name: "c" }],
  JSON.parse('{"__proto__":{"a":1},"constructor":{"prototype":{"b":2}}}'),
  new Map<unknown, unknown>([["a", 1], [2n, new Set([1, "b", []])], [{}, new Map()]]),
];

const many = (value: unknown) => encodeValue(new Array(20_000).fill(value));

const call = (method: string, ...args: unknown[]) =>
  Typed.encodeCall(1, { endpoint: "it", method, metadata: { trace: "t" } }, args);
const failure = encodeWith((to) => Typed.writeFailure(to, { message: "no", code: "c", data: [1] }));
const items = concat([Typed.encodeSignal(Typed.ITEMS, 1, 1), encodeValue("a"), encodeValue([2])]);
const end = (how: Uint8Array) => concat([Typed.encodeSignal(Typed.END, 1, 1), how]);
const stream = { async *[Symbol.asyncIterator]() {} };

/** What a caller might send on one connection. */
const DIALOGUES = [
  ...VALUES.map((value) => [call("echo", value), Typed.encodeSignal(Typed.PING, 0)]),
  [call("drain", stream), items, items, end(hex("00"))],
  [call("drain", stream), items, end(failure)],
  [call("drain", stream), Typed.encodeSignal(Typed.CANCEL, 1), items],
  [
    call("count"),
    Typed.encodeSignal(Typed.CREDIT, 1, 0, 900),
    Typed.encodeSignal(Typed.STOP, 1, 0),
  ],
];

/** Each body of a dialogue starts with this byte, which lets an edit cross from one to the next. */
function bodiesOf(input: Input) {
  const bodies = [];
  for (let at = 0; at < input.length;) {
    const next = input.indexOf(Typed.MAGIC, at + 1);
    bodies.push(input.subarray(at, at = next < 0 || bodies.length > 20 ? input.length : next));
  }
  return bodies;
}

const ENDPOINT = {
  echo: (value: unknown) => value,
  count: () => ReadableStream.from([1, 2, 3]),
  drain: (items: AsyncIterable<unknown>) =>
    Array.fromAsync(items ?? []).then(({ length }) => length, () => -1),
};

/** Plays a dialogue to a real server and hangs up, then throws what the server has logged. */
async function converse(input: Input) {
  const errors: Error[] = [];
  const env = await RpcEnv.create({ onError: (error) => errors.push(error as Error) });
  env.setupEndpoint("it", ENDPOINT);
  const [near, far] = memoryPair();
  env.accept(far);
  const frames = bodiesOf(input).map((body, i) =>
    body[1] === Typed.CALL || body[0] !== Typed.MAGIC
      ? encodeMessage({ type: "RpcRequest", requestId: BigInt(i), body })
      : encodeMessage({ type: "OneWayMessage", body })
  );
  await Promise.allSettled([
    ReadableStream.from(frames).pipeTo(near.writable),
    near.readable.pipeTo(new WritableStream()),
  ]);
  await env.close();
  if (errors.length > 0) throw errors[0].cause ?? errors[0];
}

export const CALL_TARGETS: Record<string, Target> = {
  "values": {
    count: 150_000,
    seeds: [...VALUES, ...VALUES.flat()].map((value) => encodeValue(value).slice()),
    extremes: [
      repeat(hex("0b01"), 100_000),
      repeat(hex("0c01 4161"), 100_000),
      many(new Map()),
      many({ 1000: 0 }),
      many({ 0: 0, 1000: 0, 2500: 0 }),
    ],
    refusal: PROTOCOL_ERROR,
    parse: decodeValue,
    check: (value) => assertEquals(decodeValue(encodeValue(value)), value),
  },
  "typed calls and failures": {
    count: 50_000,
    seeds: [...VALUES.map((value) => call("echo", value).slice(3)), failure],
    refusal: PROTOCOL_ERROR,
    parse(input) {
      const reader = new ByteReader().reset(input);
      if (input[0] !== Typed.FAILURE) return Typed.readCallHead(reader);
      Typed.readShape(reader, Typed.FAILURE);
      return Typed.readFailure(reader);
    },
    check(read) {
      const again = "message" in read
        ? encodeWith((writer) => Typed.writeFailure(writer, read)).subarray(1)
        : Typed.encodeCall(1, read, []).subarray(3);
      const reader = new ByteReader().reset(again);
      assertEquals(Object.keys(read).map(() => readValue(reader)), Object.values(read));
    },
  },
  "typed dialogues": {
    count: 5_000,
    seeds: DIALOGUES.map(concat),
    refusal: /^(ProtocolError|RpcError): /,
    parse: converse,
  },
  "WebSocket messages": {
    count: 10_000,
    seeds: ["00000000 616263", "40000000 61", "80000000", "01000000", "02000000"].map(hex),
    refusal: PROTOCOL_ERROR,
    parse(input, random) {
      const carrier = new WindowedCarrier({ send: ignore, close: ignore }, "peer");
      for (const message of random(4) ? [input] : chunked(input, random)) carrier.receive(message);
      carrier.lose();
      return Array.fromAsync(carrier.readable);
    },
    check: (data, input) => assert(concat(data).length <= Math.max(0, input.length - 4)),
  },
};

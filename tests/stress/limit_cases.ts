// Input of any size for each limit that refuses input. Limits that make it wait are tested with the
// transport, and those of time with their features.

import { assert, assertEquals } from "@std/assert";
import * as Flintwire from "../../mod.ts";
import { ByteReader } from "../../protocol/byte_reader.ts";
import { ByteWriter, concat } from "../../protocol/byte_writer.ts";
import { readJava } from "../../protocol/java/read.ts";
import { WindowedCarrier } from "../../transport/carriers/windowed.ts";
import { ignore } from "../../transport/waiting.ts";
import { bytes, connected, contextOf, facingFake } from "../helpers.ts";
import { attached } from "../jobs/helpers.ts";
import { running } from "../shuffle/helpers.ts";
import { MIB } from "./program.ts";

const { decodeValue, encodeMessage, encodeValue, memoryPair, RpcError } = Flintwire;

/** The start of a row of docs/limits.md, its figure, the largest input, and what refuses more. */
type Case = [row: string, figure: string, size: number, refusal: RegExp, (size: number) => unknown];

const KIB = 1024;
const zeros = (size: number) => new Uint8Array(size);
const nested = <T>(depth: number, wrap: (inner: T | 0) => T) =>
  Array.from({ length: depth }).reduce<T | 0>(wrap, 0);

/** A frame of `size` bytes. Past `limit` it is only its prefix, which must be enough to refuse it. */
function frame(size: number, limit: number) {
  const whole = encodeMessage({ type: "RpcRequest", requestId: 1n, body: zeros(size - 21) });
  return size > limit ? whole.subarray(0, 8) : whole;
}

// deno-lint-ignore no-explicit-any
async function withEndpoint(endpoint: object, use: (remote: any) => unknown) {
  await using server = await Flintwire.RpcEnv.create({ port: 0, onError: ignore });
  await using client = await Flintwire.RpcEnv.create();
  server.setupEndpoint("it", endpoint);
  await use(await client.setupEndpointRef(server.address, { name: "it" }));
}

async function withDriver(use: (spark: Flintwire.SparkClient) => unknown, conf = {}) {
  const jobs = new URL("./programs/jobs.ts", import.meta.url);
  await using driver = await attached({ jobs, conf });
  await use(driver.spark as Flintwire.SparkClient);
}

async function openBlocks(lists: string[][]) {
  await using shuffle = await running();
  await using client = await contextOf().createClient(shuffle.service);
  for (const blockIds of lists) {
    const request = { type: "OpenBlocks", appId: "app", execId: "1", blockIds } as const;
    await client.sendRpc(Flintwire.encodeBlockMessage(request));
  }
}

async function register(execId: string, dirCount: number) {
  await using shuffle = await running();
  const localDirs = Array.from({ length: dirCount }, (_, i) => `${shuffle.root}/${i}`);
  for (const dir of localDirs) Deno.mkdirSync(dir);
  await shuffle.client.registerExecutor(shuffle.service, execId, { ...shuffle.dirs, localDirs });
}

async function receiveMessages(sizes: number[]) {
  const carrier = new WindowedCarrier({ send: ignore, close: ignore }, "peer");
  for (const size of sizes) carrier.receive(zeros(4 + size));
  await carrier.readable.getReader().read();
}

function registerChunks(counts: number[]) {
  using link = connected();
  const streams = new Flintwire.StreamManager();
  for (const count of counts) streams.registerChunks(new Set(), { owner: link.server, count });
}

/** Passes if a failure arrives whole, and else throws what came in its place. */
async function arrivesWhole(size: number, call: (fail: () => never) => Promise<unknown>) {
  const message = "x".repeat(size);
  const error = await call(() => {
    throw new RpcError(message);
  }).catch((error) => error);
  if ((error as Error).message !== message) throw error;
}

const TRANSPORT: Case[] = [
  ["A frame; a body", "256 MiB", 256 * MIB - 32, /RangeError.*maxFrameSize/, async (size) => {
    using link = connected({ receive: (body) => bytes(`${body.length}`) });
    assertEquals(await link.client.sendRpc(zeros(size)), bytes(`${size}`));
  }],
  ["A frame; a body", "256 MiB", 256 * MIB, /ConnectionError.*268435456/, async (size) => {
    using link = facingFake({ receive: ignore });
    await link.fake.send(frame(size, 256 * MIB));
    if (!await link.fake.next().catch(ignore)) throw await link.client.closed;
  }],
  ["A frame before authentication", "16 KiB", 16 * KIB, /ProtocolError.*16384/, async (size) => {
    const [near, far] = memoryPair();
    await near.writable.getWriter().write(frame(size, 16 * KIB));
    const read: Flintwire.Bootstrap = (from) =>
      from.receive().then(() => ({ carrier: from.finish() }));
    (await contextOf().accept(far, { bootstraps: [read] })).destroy();
  }],
  ["Open chunk streams", "65,536", 65_536, /RpcError.*streams open/, (count) => {
    registerChunks(new Array(count).fill(1));
  }],
  [
    "Open chunk streams",
    "1,048,576",
    2 ** 20,
    /RpcError.*in all/,
    (n) => registerChunks([n - 1, 1]),
  ],
  [
    "A failure's text",
    "1,048,576",
    MIB,
    /RpcError: Internal error/,
    (size) =>
      arrivesWhole(size, async (receive) => {
        using link = connected({ receive });
        await link.client.sendRpc(zeros(0));
      }),
  ],
  ["A message's data", "256 KiB", 256 * KIB, /ProtocolError.*window/, (n) => receiveMessages([n])],
  // Each of the 17 messages costs 256 bytes more.
  [
    "Data that the other side",
    "4 MiB",
    4 * MIB - 17 * 256,
    /ProtocolError.*window/,
    (size) => receiveMessages([...new Array(16).fill(255 * KIB), size - 16 * 255 * KIB]),
  ],
];

const ENDPOINTS: Case[] = [
  [
    "A failure's text",
    "1 MiB",
    MIB - 7,
    /RpcError: Internal error/,
    (size) => arrivesWhole(size, (fail) => withEndpoint({ fail }, (remote) => remote.fail())),
  ],
  [
    "A call's arguments",
    "255",
    255,
    /RangeError.*255/,
    (count) =>
      withEndpoint({ count: (...args: unknown[]) => args.length }, async (remote) => {
        assertEquals(await remote.count(...zeros(count)), count);
      }),
  ],
  [
    "Open calls and streams",
    "32,768",
    32_768,
    /RpcError.*open already/,
    (count) =>
      withEndpoint({ async *open() {} }, (remote) => {
        return Promise.all(Array.from({ length: count }, () => remote.open()));
      }),
  ],
];

const VALUES: Case[] = [
  ["Nesting ", "1,000", 1000, /TypeError.*nested/, (n) => encodeValue(nested(n, (v) => [v]))],
  ["Nesting ", "1,000", 1000, /ProtocolError.*deep/, (depth) => {
    decodeValue(Uint8Array.fromHex(`${"0b01".repeat(depth)}80`));
  }],
  ["A `bigint`", "128 KiB", 128 * KIB, /TypeError.*bigint/, (size) => {
    const value = (1n << BigInt(8 * size)) - 1n;
    assert(decodeValue(encodeValue(value)) === value);
  }],
  ["A `bigint`", "128 KiB", 128 * KIB, /ProtocolError.*bigint/, (size) => {
    const [, ...length] = encodeValue(zeros(size)).subarray(0, 4);
    decodeValue(concat([Uint8Array.of(6, 0, ...length), zeros(size).fill(1)]));
  }],
  ["Nesting in Kryo", "100", 100, /ProtocolError.*deep/, (depth) => {
    const [kryo, writer] = [new Flintwire.Kryo({}), new ByteWriter()];
    const list = (inner: Flintwire.KryoValue) => ({ $: "java.util.ArrayList", value: [inner] });
    kryo.write(writer, nested(depth, list));
    kryo.read(new ByteReader().reset(writer.takeChunk()));
  }],
  ["Nesting in Java", "200", 200, /ProtocolError.*deep/, (depth) => {
    // Arrays of one array, which share the first one's class, around a null.
    const first = `757200025b4c${"00".repeat(8)}020000787000000001`;
    const hex = `aced0005${first}${"7571007e000000000001".repeat(depth - 2)}70`;
    readJava(new ByteReader().reset(Uint8Array.fromHex(hex)));
  }],
  ["Nesting in Java", "64", 64, /ProtocolError.*ancestors/, (count) => {
    const hex = `aced000573${`72000141${"00".repeat(8)}02000078`.repeat(count)}70`;
    readJava(new ByteReader().reset(Uint8Array.fromHex(hex)));
  }],
];

const JOBS: Case[] = [
  // The rest of a message takes under 1 KiB.
  [
    "A message, and so",
    "50 MiB",
    50 * KIB - 1,
    /RangeError.*rpc.max.size/,
    (kib) =>
      withDriver(async (spark) =>
        assertEquals(await spark.run("sizeOf", zeros(kib * KIB)), kib * KIB)
      ),
  ],
  [
    "A message, and so",
    "50 MiB",
    50 * KIB - 1,
    /JobError.*rpc.max.size/,
    (kib) =>
      withDriver(async (spark) =>
        assertEquals((await spark.run("zeros", kib * KIB)).length, kib * KIB)
      ),
  ],
  [
    "A job's tasks",
    "100,000",
    100_000,
    /JobError.*100000 tasks/,
    (count) => withDriver(async (spark) => assertEquals(await spark.run("tasks", count), count)),
  ],
  [
    "A job's counters",
    "10,000",
    10_000,
    /JobError.*10000 counters/,
    (count) => withDriver((spark) => spark.submit("counters", count).result),
  ],
  [
    "A driver's unfinished jobs",
    "maxQueuedSize",
    62,
    /JobError.*full/,
    (kib) =>
      withDriver((spark) => spark.run("sizeOf", zeros(kib * KIB)), {
        "spark.flintwire.job.maxQueuedSize": "64k",
      }),
  ],
];

const SHUFFLE: Case[] = [
  // A name takes 4 bytes more than these 12, and the rest of the request 17.
  [
    "A request, other",
    "8 MiB",
    8 * MIB / 16 - 2,
    /RpcError.*8388608/,
    (count) => openBlocks([new Array(count).fill("rdd_100_1000")]),
  ],
  [
    "Open blocks",
    "1,048,576",
    2 ** 20,
    /RpcError.*in all/,
    (count) =>
      openBlocks([2 ** 19, count - 2 ** 19].map((length) => new Array(length).fill("rdd_1_1"))),
  ],
  ["An application's or", "256", 256, /RpcError.*256 char/, (n) => register("x".repeat(n), 1)],
  ["An executor's directories", "1,024", 1024, /RpcError.*1024 dir/, (n) => register("2", n)],
];

export const CASES = [...TRANSPORT, ...ENDPOINTS, ...VALUES, ...JOBS, ...SHUFFLE];

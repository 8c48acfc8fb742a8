// A light load for any shuffle service on 127.0.0.1: it writes ready-made requests to its sockets
// and only counts the frames that come back. Each line of input prints a rate and a fetch's p99:
//
//   echo "fetch 4k 1 1 5000" | deno run -A bench/shuffle_load.ts PORT ROOT
//
// "fetch NAME UNITS CONNECTIONS MS" goes round a shuffle of shuffle_files.ts for that long, and
// "once NAME UNITS" takes each of its blocks once. A block counts as UNITS. Files that are missing
// under ROOT are written first.

import { decodeBlockMessage, encodeBlockMessage } from "../protocol/spark/block_messages.ts";
import { decodeMessage, encodeMessage } from "../protocol/spark/codec.ts";
import { MESSAGES } from "../protocol/spark/messages.ts";
import { serveWorkloads } from "./lines.mjs";
import { pool, timeLoops, times } from "./loops.mjs";
import { executorOf, type ShuffleName, SHUFFLES, writeShuffle } from "./shuffle_files.ts";

const APP_ID = "bench";
const FETCHES_IN_FLIGHT = 4;
const BLOCKS_PER_FETCH = 200;

/** Length (8), type (1), stream (8) and chunk (4): a whole request, or what precedes a block. */
const HEADER_BYTES = 21;
const TYPE_AT = 8;
const STREAM_AT = 9;

const port = Number(Deno.args[0]);
const root = await Deno.realPath(Deno.args[1]);

class Connection {
  readonly #socket: Deno.TcpConn;
  readonly #awaitingReply: ((body: Uint8Array) => void)[] = [];
  readonly #awaitingBlocks: (() => void)[] = [];
  #writing = Promise.resolve();
  #blockBytes = 0;

  constructor(socket: Deno.TcpConn) {
    this.#socket = socket;
    socket.setNoDelay(true);
    this.#receive();
  }

  ask(request: Uint8Array): Promise<Uint8Array> {
    this.#send(request);
    return new Promise((resolve) => this.#awaitingReply.push(resolve));
  }

  async fetch(request: Uint8Array, blockBytes: number): Promise<void> {
    this.#blockBytes = blockBytes;
    this.#send(requestChunks(await this.ask(request)));
    await new Promise<void>((resolve) => this.#awaitingBlocks.push(resolve));
  }

  /** Never makes the caller wait, since a service may stop reading until its answers are read. */
  #send(bytes: Uint8Array): void {
    this.#writing = this.#writing.then(async () => {
      for (let at = 0; at < bytes.length;) at += await this.#socket.write(bytes.subarray(at));
    });
  }

  /** Throws, and so ends the process, at anything but an RPC's reply or a block of the right size. */
  async #receive(): Promise<void> {
    const input = new Uint8Array(512 * 1024);
    const view = new DataView(input.buffer);
    let [kept, toSkip, blocks] = [0, 0, 0];
    while (true) {
      const count = await this.#socket.read(input.subarray(kept));
      if (count === null) throw new Error("The service closed the connection");
      const end = kept + count;
      let at = 0;
      while (true) {
        if (toSkip > 0) {
          const skipped = Math.min(toSkip, end - at);
          at += skipped;
          toSkip -= skipped;
          if (toSkip > 0) break;
          if (++blocks % BLOCKS_PER_FETCH === 0) this.#awaitingBlocks.shift()!();
        }
        if (end - at < HEADER_BYTES) break;
        const length = view.getUint32(at) * 2 ** 32 + view.getUint32(at + 4);
        if (input[at + TYPE_AT] === MESSAGES.ChunkFetchSuccess.id) {
          const size = length - HEADER_BYTES;
          if (size !== this.#blockBytes) throw new Error(`Got a block of ${size} bytes`);
          toSkip = length;
          continue;
        }
        if (length > input.length) throw new Error(`Got ${length} bytes that are no block`);
        if (end - at < length) break;
        const message = decodeMessage(input.slice(at, at += length));
        if (message.type !== "RpcResponse") throw new Error(`Got ${Deno.inspect(message)}`);
        this.#awaitingReply.shift()!(message.body);
      }
      input.copyWithin(0, at, end);
      kept = end - at;
    }
  }
}

const connections: (count: number) => Promise<Connection[]> = pool(async () =>
  new Connection(await Deno.connect({ hostname: "127.0.0.1", port }))
);

function rpcOf(message: Parameters<typeof encodeBlockMessage>[0], id: number): Uint8Array {
  const body = encodeBlockMessage(message);
  return encodeMessage({ type: "RpcRequest", requestId: BigInt(id), body });
}

const chunkRequests = Uint8Array.from(
  Array.from({ length: BLOCKS_PER_FETCH }, (_, chunkIndex) => [
    ...encodeMessage({ type: "ChunkFetchRequest", streamId: 0n, chunkIndex }),
  ]).flat(),
);

/** Asks for all of a stream's chunks at once, as Spark's client does. */
function requestChunks(reply: Uint8Array): Uint8Array {
  const handle = decodeBlockMessage(reply);
  if (handle.type !== "StreamHandle" || handle.numChunks !== BLOCKS_PER_FETCH) {
    throw new Error(`Got ${Deno.inspect(handle)}`);
  }
  const requests = chunkRequests.slice();
  const view = new DataView(requests.buffer);
  for (let at = STREAM_AT; at < requests.length; at += HEADER_BYTES) {
    view.setBigInt64(at, handle.streamId);
  }
  return requests;
}

/** Registers a shuffle's executor, and gives the requests that cover it, reducer by reducer. */
async function prepare(name: ShuffleName): Promise<Uint8Array[]> {
  if (!Object.hasOwn(SHUFFLES, name)) throw new Error(`Choose from ${Object.keys(SHUFFLES)}`);
  await writeShuffle(root, name);
  const executor = { appId: APP_ID, ...executorOf(root, name) };
  const shuffleManager = "org.apache.spark.shuffle.sort.SortShuffleManager";
  const [connection] = await connections(1);
  await connection.ask(rpcOf({ type: "RegisterExecutor", ...executor, shuffleManager }, 0));

  const fetches: Uint8Array[] = [];
  for (let reducer = 0; reducer < SHUFFLES[name].reducers; reducer++) {
    for (let first = 0; first < SHUFFLES[name].maps; first += BLOCKS_PER_FETCH) {
      const mapIds = Array.from({ length: BLOCKS_PER_FETCH }, (_, i) => BigInt(first + i));
      fetches.push(rpcOf({
        type: "FetchShuffleBlocks",
        appId: APP_ID,
        execId: name,
        shuffleId: 0,
        mapIds,
        reduceIds: mapIds.map(() => [reducer]),
        batchFetchEnabled: false,
      }, fetches.length));
    }
  }
  return fetches;
}

/** `next` lasts from run to run, so that short runs do not favor the first files. */
const prepared = new Map<ShuffleName, { fetches: Uint8Array[]; next: number }>();

/** Gives the loops that fetch from a shuffle, and how many fetches cover it. */
async function fetchers(name: ShuffleName, connectionCount: number) {
  if (!prepared.has(name)) prepared.set(name, { fetches: await prepare(name), next: 0 });
  const shuffle = prepared.get(name)!;
  const { fetches } = shuffle;
  const steps = (await connections(connectionCount)).flatMap((connection) =>
    times(
      FETCHES_IN_FLIGHT,
      () => connection.fetch(fetches[shuffle.next++ % fetches.length], SHUFFLES[name].blockBytes),
    )
  );
  return { steps, count: fetches.length };
}

await serveWorkloads({
  fetch: async (name: ShuffleName, units: number, connectionCount: number, ms: number) =>
    timeLoops((await fetchers(name, connectionCount)).steps, ms, units * BLOCKS_PER_FETCH),
  async once(name: ShuffleName, units: number) {
    const { steps, count } = await fetchers(name, 1);
    let started = 0;
    const pass = () =>
      Promise.all(steps.map(async (step) => {
        while (started++ < count) await step();
      }));
    return timeLoops([pass], 0, units * BLOCKS_PER_FETCH * count);
  },
});

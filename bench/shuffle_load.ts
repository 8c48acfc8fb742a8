// A light load for any shuffle service on 127.0.0.1: it writes ready-made requests to one socket
// and only counts the frames that come back. Each line of input prints blocks a second:
//
//   echo "fetch 4k 5000" | deno run -A bench/shuffle_load.ts PORT ROOT
//
// "fetch NAME MS" goes round a shuffle of shuffle_files.ts for that long, and "once NAME" takes
// each of its blocks once. Files that are missing under ROOT are written first.

import { decodeBlockMessage, encodeBlockMessage } from "../protocol/spark/block_messages.ts";
import { decodeMessage, encodeMessage } from "../protocol/spark/codec.ts";
import { MESSAGES } from "../protocol/spark/messages.ts";
import { executorOf, type ShuffleName, SHUFFLES, writeShuffle } from "./shuffle_files.ts";
import { serveWorkloads } from "./workloads.ts";

const APP_ID = "bench";
const FETCHES_IN_FLIGHT = 4;
const BLOCKS_PER_FETCH = 200;

/** Length (8), type (1), stream (8) and chunk (4): a whole request, or what precedes a block. */
const HEADER_BYTES = 21;
const TYPE_AT = 8;
const STREAM_AT = 9;

const port = Number(Deno.args[0]);
const root = await Deno.realPath(Deno.args[1]);
using socket = await Deno.connect({ hostname: "127.0.0.1", port });
socket.setNoDelay(true);

const input = new Uint8Array(512 * 1024);
const inputView = new DataView(input.buffer);

let writing = Promise.resolve();

/** Never makes the caller wait, since a service may stop reading until its answers are read. */
function send(bytes: Uint8Array): void {
  writing = writing.then(async () => {
    for (let at = 0; at < bytes.length;) at += await socket.write(bytes.subarray(at));
  });
}

/** Reads until `isDone`, and throws at anything but an RPC's reply or a block of `blockBytes`. */
async function receive(
  blockBytes: number,
  on: { reply(body: Uint8Array): void; block(): void; isDone(): boolean },
): Promise<void> {
  let kept = 0;
  let toSkip = 0;
  while (!on.isDone()) {
    const count = await socket.read(input.subarray(kept));
    if (count === null) throw new Error("The service closed the connection");
    const end = kept + count;
    let at = 0;
    while (true) {
      if (toSkip > 0) {
        const skipped = Math.min(toSkip, end - at);
        at += skipped;
        toSkip -= skipped;
        if (toSkip > 0) break;
        on.block();
      }
      if (end - at < HEADER_BYTES) break;
      const length = inputView.getUint32(at) * 2 ** 32 + inputView.getUint32(at + 4);
      if (input[at + TYPE_AT] === MESSAGES.ChunkFetchSuccess.id) {
        if (length !== HEADER_BYTES + blockBytes) {
          throw new Error(`Got a block of ${length - HEADER_BYTES} bytes, not ${blockBytes}`);
        }
        toSkip = length;
        continue;
      }
      if (length > input.length) throw new Error(`Got a frame of ${length} bytes that is no block`);
      if (end - at < length) break;
      const message = decodeMessage(input.subarray(at, at += length));
      if (message.type !== "RpcResponse") throw new Error(`Got ${Deno.inspect(message)}`);
      on.reply(message.body);
    }
    input.copyWithin(0, at, end);
    kept = end - at;
  }
}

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
function requestChunks(reply: Uint8Array): void {
  const handle = decodeBlockMessage(reply);
  if (handle.type !== "StreamHandle" || handle.numChunks !== BLOCKS_PER_FETCH) {
    throw new Error(`Got ${Deno.inspect(handle)}`);
  }
  const requests = chunkRequests.slice();
  const view = new DataView(requests.buffer);
  for (let at = STREAM_AT; at < requests.length; at += HEADER_BYTES) {
    view.setBigInt64(at, handle.streamId);
  }
  send(requests);
}

/** Registers a shuffle's executor, and gives the requests that cover it, reducer by reducer. */
async function prepare(name: ShuffleName): Promise<Uint8Array[]> {
  if (!Object.hasOwn(SHUFFLES, name)) throw new Error(`Choose from ${Object.keys(SHUFFLES)}`);
  await writeShuffle(root, name);
  const executor = { appId: APP_ID, ...executorOf(root, name) };
  const shuffleManager = "org.apache.spark.shuffle.sort.SortShuffleManager";
  send(rpcOf({ type: "RegisterExecutor", ...executor, shuffleManager }, 0));
  let isRegistered = false;
  await receive(0, { reply: () => isRegistered = true, block() {}, isDone: () => isRegistered });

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

/** Blocks a second, over `ms` or else over one pass. */
async function blockRate(name: ShuffleName, ms?: number): Promise<number> {
  if (!prepared.has(name)) prepared.set(name, { fetches: await prepare(name), next: 0 });
  const shuffle = prepared.get(name)!;
  const start = performance.now();
  let started = 0;
  let blocks = 0;
  const startFetch = () => {
    const { fetches } = shuffle;
    if (ms === undefined ? started === fetches.length : performance.now() - start > ms) return;
    started++;
    send(fetches[shuffle.next++ % fetches.length]);
  };
  for (let i = 0; i < FETCHES_IN_FLIGHT; i++) startFetch();
  await receive(SHUFFLES[name].blockBytes, {
    reply: requestChunks,
    block() {
      if (++blocks % BLOCKS_PER_FETCH === 0) startFetch();
    },
    isDone: () => blocks === started * BLOCKS_PER_FETCH,
  });
  return blocks * 1000 / (performance.now() - start);
}

await serveWorkloads({
  fetch: (name, ms) => blockRate(name as ShuffleName, +ms),
  once: (name) => blockRate(name as ShuffleName),
});

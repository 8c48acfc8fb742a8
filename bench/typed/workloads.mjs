// The work of the typed benchmark. It is JavaScript so that Node and Deno run the very same loops.

import { deepStrictEqual, strictEqual } from "node:assert";
import { randomFillSync } from "node:crypto";
import process from "node:process";
import { createInterface } from "node:readline";

const ITEMS_PER_STREAM = 10_000;
const BLOCKS_PER_STREAM = 16;

export const BLOCK = randomFillSync(new Uint8Array(1024 * 1024));

export const item = (id) => ({ id, name: "Ada Lovelace", score: 98.5, active: true });

/** Units a second, with `loops` loops that each await `step`, which does `units` of them. */
async function rate(step, units, loops, ms) {
  const start = performance.now();
  let count = 0;
  let isRunning = true;
  await Promise.all(Array.from({ length: loops }, async () => {
    while (isRunning) {
      await step();
      if (++count % 64 === 0 || units > 1) isRunning = performance.now() - start < ms;
    }
  }));
  return count * units * 1000 / (performance.now() - start);
}

/**
 * Runs one workload for each line of input, and prints its figure. `echo(item)` is a call.
 * `items(count, take)` and `blocks(count, take)` give `take` each element of a stream.
 */
export async function serveWorkloads({ echo, items, blocks }) {
  const sample = item(7);
  deepStrictEqual({ ...await echo(sample) }, sample);
  const workloads = {
    call: (inFlight, ms) => rate(() => echo(sample), 1, inFlight, ms),
    items: (ms) => rate(readItems, ITEMS_PER_STREAM, 1, ms),
    blocks: (ms) => rate(readBlocks, BLOCKS_PER_STREAM * BLOCK.length, 1, ms),
  };
  async function readItems() {
    let next = 0;
    await items(ITEMS_PER_STREAM, ({ id }) => id === next && next++);
    strictEqual(next, ITEMS_PER_STREAM);
  }
  async function readBlocks() {
    let bytes = 0;
    await blocks(BLOCKS_PER_STREAM, ({ length }) => bytes += length);
    strictEqual(bytes, BLOCKS_PER_STREAM * BLOCK.length);
  }
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...numbers] = line.split(" ");
    console.log(String(await workloads[name](...numbers.map(Number))));
  }
}

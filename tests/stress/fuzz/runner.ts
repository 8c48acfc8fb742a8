// The Worker that feeds a target. It is one so that a parser stuck in a loop can be named and ended.

import { assert } from "@std/assert";
import { getHeapStatistics } from "node:v8";
import { inputOf, type Target } from "./target.ts";
import { TARGETS } from "./targets.ts";

/** Garbage counts too: each line of a properties file, which may be 2 bytes, makes about 900. */
const BYTES_PER_BYTE = 1000;

/** The range of all ports, which takes 7 bytes to write, makes about 3 MB. */
const BASE_BYTES = 4 * 1024 * 1024;

// Deno disarms `__proto__`. In a browser, assigning to it would work.
Object.defineProperty(Object.prototype, "__proto__", {
  set: () => assert(false, "The input has picked a prototype"),
});

const heapStatistics = () => getHeapStatistics() as unknown as Record<string, number>;

const countShared = () =>
  Reflect.ownKeys(Object.prototype).length + Reflect.ownKeys(Array.prototype).length;

/** Whether the parser has accepted the input. */
async function attempt(target: Target, seed: number, triesLeft = 3): Promise<boolean> {
  const { input, random } = inputOf(target, seed);
  const before = heapStatistics();
  let [result, isAccepted] = [undefined as unknown, true];
  try {
    result = await target.parse(input, random);
  } catch (error) {
    if (!target.refusal?.test(`${error}`)) throw error;
    isAccepted = false;
  }
  const after = heapStatistics();
  const allowed = BASE_BYTES + BYTES_PER_BYTE * input.length;
  const buffers = after.external_memory - before.external_memory;
  assert(buffers < allowed, `It has allocated ${buffers} bytes of buffers`);
  // This count only rises, so no collection can hide anything. It includes code that is loaded or
  // compiled on a first use, hence the further tries.
  const heap = after.total_allocated_bytes - before.total_allocated_bytes;
  if (heap >= allowed && triesLeft > 0) return attempt(target, seed, triesLeft - 1);
  assert(heap < allowed, `It has allocated ${heap} bytes of heap`);
  if (isAccepted) await target.check?.(result, input);
  return isAccepted;
}

async function run(target: Target, first: number, count: number, current: Int32Array) {
  const extremes = (target.extremes ?? []).map((_, i) => -1 - i);
  const shared = countShared();
  let accepted = 0;
  for (const seed of [...extremes, ...Array.from({ length: count }, (_, i) => first + i)]) {
    Atomics.store(current, 0, seed);
    if (await attempt(target, seed)) accepted++;
    assert(countShared() === shared, "It has added to a prototype");
  }
  return accepted;
}

const port = self as unknown as Worker;
port.onmessage = ({ data: { name, first, count, current } }) =>
  run(TARGETS[name], first, count, current).then(
    (accepted) => port.postMessage({ accepted }),
    (error) => port.postMessage({ failure: error.stack }),
  );
port.postMessage("ready");

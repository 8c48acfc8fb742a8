// `deno task stress --filter fuzz -- --seed=N` starts each parser from seed N, to replay a failure
// or to try new inputs.

import { assert } from "@std/assert";
import { inputOf } from "./fuzz/target.ts";
import { TARGETS } from "./fuzz/targets.ts";
import { scaled } from "./scale.ts";

const FIRST_SEED = Number(Deno.args.find((arg) => arg.startsWith("--seed="))?.slice(7) ?? 0);

/** No sound parser comes near this, even on a slow machine. */
const HANG_SECONDS = 20;

/** With fewer accepted, the inputs would be testing little but the first check. */
const MIN_ACCEPTED = 0.05;

async function startRunner() {
  const worker = new Worker(import.meta.resolve("./fuzz/runner.ts"), { type: "module" });
  await new Promise((resolve) => worker.onmessage = resolve);
  return worker;
}

function feed(worker: Worker, name: string, count: number) {
  const current = new Int32Array(new SharedArrayBuffer(4));
  const { promise, resolve, reject } = Promise.withResolvers<number>();
  const fail = (why: string) => {
    const seed = Atomics.load(current, 0);
    const { input } = inputOf(TARGETS[name], seed);
    const shown = input.subarray(0, 1000).toHex();
    reject(new Error(`${name}, seed ${seed}, ${input.length} bytes: ${shown}\n${why}`));
  };
  let [last, seconds] = [NaN, 0];
  const watch = setInterval(() => {
    seconds = last === (last = Atomics.load(current, 0)) ? seconds + 1 : 0;
    if (seconds === HANG_SECONDS) fail("It hangs");
  }, 1000);
  worker.onmessage = ({ data }) => data.failure ? fail(data.failure) : resolve(data.accepted);
  worker.onerror = (event) => (event.preventDefault(), fail(`Uncaught: ${event.message}`));
  worker.postMessage({ name, first: FIRST_SEED, count, current });
  return promise.finally(() => clearInterval(watch));
}

Deno.test("fuzzed parsers give a value or our own error, in bounded time and memory", async (t) => {
  let worker = await startRunner();
  const rows: Record<string, { inputs: number; accepted: number }> = {};
  for (const [name, target] of Object.entries(TARGETS)) {
    const hasPassed = await t.step(name, async () => {
      const inputs = scaled(target.count, target.count / 25);
      const accepted = await feed(worker, name, inputs);
      rows[name] = { inputs, accepted };
      assert(accepted >= inputs * MIN_ACCEPTED, `Only ${accepted} of ${inputs} were accepted`);
    });
    if (hasPassed) continue;
    worker.terminate();
    worker = await startRunner();
  }
  worker.terminate();
  console.table(rows);
  console.log(`${Object.values(rows).reduce((sum, { inputs }) => sum + inputs, 0)} inputs in all`);
});

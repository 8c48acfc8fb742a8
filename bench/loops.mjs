// How every JavaScript client is timed. Deno, Node and the browser run these very loops.

const MAX_SAMPLES = 4096;
const MIN_SAMPLES = 20;

/**
 * Awaits each step again and again for `ms`, all at once. Gives "RATE P99": the `units` that one
 * step does, a second, and a step's 99th percentile in milliseconds, or 0 if there were too few.
 */
export async function timeLoops(steps, ms, units = 1) {
  const start = performance.now();
  let [samples, stride, count, isRunning] = [[], 1, 0, true];
  await Promise.all(steps.map(async (step) => {
    while (isRunning) {
      if (++count % stride !== 0) {
        await step();
        continue;
      }
      const before = performance.now();
      await step();
      const after = performance.now();
      isRunning = after - start < ms;
      // Fast steps are timed ever more rarely. Thirds never fall in step with 64 loops.
      if (samples.push(after - before) < MAX_SAMPLES) continue;
      samples = samples.filter((_, i) => i % 3 === 0);
      stride *= 3;
    }
  }));
  const rate = count * units * 1000 / (performance.now() - start);
  const p99 = samples.sort((a, b) => a - b)[Math.floor(samples.length * 0.99)];
  return `${rate} ${samples.length < MIN_SAMPLES ? 0 : p99}`;
}

export const times = (count, step) => Array(count).fill(step);

/** Gives the first `count` of the connections that `connect` makes, and keeps them for next time. */
export function pool(connect) {
  const all = [];
  return async (count) => {
    while (all.length < count) all.push(await connect());
    return all.slice(0, count);
  };
}

/** Runs a line such as "echo 64 500": a workload's name, its arguments, and for how many ms. */
export function runLine(workloads, line) {
  const [name, ...words] = line.split(" ");
  return workloads[name](...words.map((word) => isNaN(word) ? word : Number(word)));
}

export function check(isRight) {
  if (!isRight) throw new Error("Wrong answer");
}

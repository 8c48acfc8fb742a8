// The job module of the tests.

import { type JobContext, RpcError, type TaskContext } from "../../mod.ts";

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export const notAJob = 1;
export const echo = (input: unknown) => input;
export const add = ([a, b]: [number, number]) => a + b;
export const pids = () => ({ executor: Deno.pid, driver: Deno.ppid });
export const touch = (path: string) => Deno.writeTextFile(path, "ran");
export const zeros = (size: number) => new Uint8Array(size);
export const unsendable = () => ({ rows: [new URL("a:b")] });
export const readAdded = (name: string, job: JobContext) => Deno.readTextFile(job.file(name));
export const exit = () => Deno.exit(3);

export function fail(message: string) {
  throw new RpcError(message, { code: "asked", data: [1], cause: new TypeError("deeper") });
}

export function throwLater() {
  setTimeout(() => fail("stray"), 0);
  return new Promise(() => {});
}

export function hog() {
  for (const kept = [];;) kept.push(new Array(1e6).fill(1));
}

export function spin(path?: string) {
  if (path) Deno.writeTextFileSync(path, `${Deno.pid} ${Deno.ppid}`);
  while (true);
}

/** Waits until a file exists, and notes beside it if it is cancelled first. */
export async function gate(path: string, { signal }: JobContext) {
  await Deno.writeTextFile(`${path}.waiting`, "");
  while (!await Deno.stat(path).catch(() => false)) {
    if (signal.aborted) return Deno.writeTextFile(`${path}.aborted`, "");
    await sleep(2);
  }
}

export function square(n: number, task: TaskContext) {
  if (n < 0) throw new RangeError(`partition ${task.partition} is negative`);
  task.counters.increment("tasks", "input", n);
  return n * n;
}

export async function squareTwice(numbers: number[], job: JobContext): Promise<number[]> {
  job.counters.increment("job", "runs");
  return job.map("square", await job.map("square", numbers));
}

export function mapOf([name, partitions]: [string, unknown[]], job: JobContext) {
  return job.map(name, partitions);
}

export async function pidAfter(ms: number) {
  await sleep(ms);
  return Deno.pid;
}
export const whoAsks = (_?: unknown, work?: TaskContext) => work!.identity;

export async function startSleeper(path: string) {
  const child = new Deno.Command("sleep", { args: ["60"] }).spawn();
  await Deno.writeTextFile(path, `${child.pid}`);
  await child.status;
}

export const claim = (code: string) => Promise.reject(new RpcError("mine", { code }));

// The module that the benchmark serves, and runs jobs from.

import type { JobContext } from "../mod.ts";

export function echo<T>(value: T): T {
  return value;
}

export function records(length: number): object[] {
  return Array.from({ length }, (_, id) => ({ id, name: `Customer ${id}`, score: id / 7 }));
}

export async function* stream(length: number): AsyncGenerator<object> {
  yield* records(length);
}

/** Runs that many tasks that do nothing, and counts their right answers. */
export async function fanOut(length: number, job: JobContext): Promise<number> {
  const results = await job.map("echo", Array.from({ length }, (_, i) => i));
  return results.filter((result, i) => result === i).length;
}

/** Only computes. */
export function spin(steps: number): number {
  let state = 1;
  for (let i = 0; i < steps; i++) state = Math.imul(state, 1664525) + 1013904223 | 0;
  return state;
}

// A job module: each exported function is a job, or a task of one.

import type { JobContext, WorkContext } from "../mod.ts";

/** Counts the primes below `limit`, in 40 tasks. */
export async function countPrimes(limit: number, job: JobContext): Promise<number> {
  const step = Math.ceil(limit / 40);
  const ranges = Array.from({ length: 40 }, (_, i) => [i * step, Math.min(limit, (i + 1) * step)]);
  const counts: number[] = await job.map("countInRange", ranges);
  return counts.reduce((sum, count) => sum + count, 0);
}

export function countInRange([from, to]: [number, number], task: WorkContext): number {
  let count = 0;
  for (let n = Math.max(from, 2); n < to; n++) if (isPrime(n)) count++;
  task.counters.increment("numbers", "tested", Math.max(0, to - from));
  return count;
}

function isPrime(n: number): boolean {
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false;
  return true;
}

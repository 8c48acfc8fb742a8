// The jobs that the page may submit.

import type { JobContext } from "../../mod.ts";
import { countPrimes } from "../primes.ts";

export { countInRange } from "../primes.ts";

export async function primesBelow(limit: number, job: JobContext) {
  return { count: await countPrimes(limit, job), user: job.identity as string };
}

import type { Child } from "../tests/process.ts";

const WARM_UP_MS = 4000;
const ROUND_MS = 1000;
const ROUNDS = 5;

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** Takes turns between the contenders, so that a slow spell of the machine hits them alike. */
export async function alternate<T>(
  all: T[],
  measure: (one: T) => Promise<number>,
): Promise<number[]> {
  const samples = all.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [i, one] of all.entries()) samples[i].push(await measure(one));
  }
  return samples.map(median);
}

/** The rate of each client at a workload, which it takes as a line that ends with a duration. */
export async function rates(
  clients: Child[],
  command: string,
  { warmUpMs = WARM_UP_MS, roundMs = ROUND_MS } = {},
): Promise<number[]> {
  for (const client of clients) await client.ask(`${command} ${warmUpMs}`);
  return await alternate(clients, async (one) => Number(await one.ask(`${command} ${roundMs}`)));
}

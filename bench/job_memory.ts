// Runs 100,000 jobs through a driver and a client in this process, and prints what they leave.

import { RemoteDriver, SparkClient } from "../mod.ts";

declare const gc: () => void;

await using driver = await RemoteDriver.create({
  jobs: new URL("../examples/primes.ts", import.meta.url),
});
await using spark = await SparkClient.connect(driver);

async function heldAfter(jobs: number): Promise<number> {
  await Promise.all(Array.from({ length: 50 }, async () => {
    for (let i = 0; i < jobs / 50; i++) await spark.submit("countInRange", [0, 10]).result;
  }));
  for (let i = 0; i < 3; i++) await new Promise((resolve) => setTimeout(() => resolve(gc()), 20));
  const { heapUsed, external } = Deno.memoryUsage();
  return heapUsed + external;
}

const before = await heldAfter(10_000); // Enough to fill the driver's store of finished jobs.
console.log(String(await heldAfter(100_000) - before));

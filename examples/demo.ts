// Starts a server, calls it and downloads from it, then runs a parallel job.

import { SparkClient, StreamManager, TransportConf, TransportContext } from "../mod.ts";

const CALLS = 200_000;
const IN_FLIGHT = 64;

const streamManager = new StreamManager();
streamManager.registerStream("/files/zeros", () => new Uint8Array(128 * 1024 * 1024));
const context = new TransportContext(new TransportConf("rpc"), {
  receive: (body) => body,
  streamManager,
});

await using server = await context.createServer();
await using client = await context.createClient(server);
console.log(`Listening on spark://${server.hostname}:${server.port}, with a client beside it`);

const greeting = new TextEncoder().encode("Hello, Spark");
console.log(`Echo: ${new TextDecoder().decode(await client.sendRpc(greeting))}`);

let start = performance.now();
await Promise.all(Array.from({ length: IN_FLIGHT }, async () => {
  for (let i = 0; i < CALLS / IN_FLIGHT; i++) await client.sendRpc(greeting);
}));
console.log(`Made ${format(CALLS)} calls, at ${format(perSecond(CALLS))} calls a second`);

start = performance.now();
let megabytes = 0;
for await (const chunk of await client.stream("/files/zeros")) megabytes += chunk.length / 1e6;
console.log(`Downloaded ${format(megabytes)} MB, at ${format(perSecond(megabytes))} MB/s`);

const jobs = new URL("./primes.ts", import.meta.url);
await using spark = await SparkClient.start<typeof import("./primes.ts")>({ jobs });
console.log(`Counting primes on ${await spark.getExecutorCount()} executors`);
const handle = spark.submit("countPrimes", 3_000_000);
let shown = "";
for await (const { state, completedTasks, totalTasks } of handle.progress()) {
  const line = `  ${state}${
    totalTasks ? `, ${completedTasks - completedTasks % 10} of ${totalTasks} tasks` : ""
  }`;
  if (line !== shown) console.log(shown = line);
}
console.log(`There are ${format(await handle.result)} primes below 3,000,000`);

function perSecond(amount: number): number {
  return amount / (performance.now() - start) * 1000;
}

function format(value: number): string {
  return Math.round(value).toLocaleString("en");
}

// Measures memory in a process of its own, where nothing else allocates and `gc` is exposed.

import { StreamManager } from "../../mod.ts";
import { contextOf, endless, pattern } from "../helpers.ts";

declare const gc: () => void;

async function held(): Promise<number> {
  for (let i = 0; i < 3; i++) await new Promise((resolve) => setTimeout(() => resolve(gc()), 5));
  const { heapUsed, external } = Deno.memoryUsage();
  return heapUsed + external;
}

const large = pattern(10 * 1024);
const streamManager = new StreamManager();
streamManager.registerStream("big", () => endless(5 * 2 ** 30));
const context = contextOf({ streamManager, receive: (body) => body.length > 0 ? body : large });
await using server = await context.createServer();
await using client = await context.createClient(server);

const callMany = (count: number) =>
  Promise.all(Array.from({ length: 50 }, async () => {
    for (let i = 0; i < count / 50; i++) await client.sendRpc(new Uint8Array(0));
  }));

const PROBES: Record<string, () => Promise<object>> = {
  async kept() {
    const before = await held();
    const kept = [];
    for (let i = 0; i < 20_000; i++) {
      kept.push(await client.sendRpc(pattern(32, i)));
      if (i % 200 === 0) await callMany(50);
    }
    const growth = await held() - before;
    return { growth, isIntact: kept.every((body, i) => body.toHex() === pattern(32, i).toHex()) };
  },
  async discarded() {
    await callMany(1000);
    const before = await held();
    await callMany(100_000);
    return { growth: await held() - before };
  },
  async stream() {
    let size = 0;
    let peak = 0;
    const sampler = setInterval(() => peak = Math.max(peak, Deno.memoryUsage().rss), 5);
    for await (const chunk of await client.stream("big")) size += chunk.length;
    clearInterval(sampler);
    return { size, peak };
  },
};

console.log(JSON.stringify(await PROBES[Deno.args[0]]()));

// Flintwire's client in the transport's benchmark.

import { TransportConf, TransportContext } from "../mod.ts";
import { callRate, serveWorkloads } from "./workloads.ts";

const [port, settings] = Deno.args;
const context = new TransportContext(new TransportConf("rpc", JSON.parse(settings ?? "{}")));
await using client = await context.createClient({ port: +port });

await serveWorkloads({
  async echo(size, inFlight, ms) {
    const body = crypto.getRandomValues(new Uint8Array(+size));
    if ((await client.sendRpc(body)).toHex() !== body.toHex()) throw new Error("Wrong answer");
    return callRate(() => client.sendRpc(body), +inFlight, +ms);
  },
  connect: (ms) =>
    callRate(async () => (await context.createClient({ port: +port })).destroy(), 1, +ms),
  async download(streamId, ms) {
    const start = performance.now();
    let bytes = 0;
    while (performance.now() - start < +ms) {
      for await (const chunk of await client.stream(streamId)) bytes += chunk.length;
    }
    return bytes * 1000 / (performance.now() - start);
  },
});

// Flintwire's side of the block benchmark. It serves, and with a port it is the client.

import { BlockTransferService, reserveHeadroom } from "../mod.ts";
import { serveWorkloads } from "./lines.mjs";
import { check, timeLoops, times } from "./loops.mjs";

reserveHeadroom();
const [port] = Deno.args;
const blocks = new BlockTransferService({ appId: "bench" });
const ZEROS = new Uint8Array(30_000_000).fill(0);

async function sizeOf(data: { stream(): AsyncIterable<Uint8Array> }): Promise<number> {
  let size = 0;
  for await (const chunk of data.stream()) size += chunk.length;
  return size;
}

if (port === undefined) {
  const server = await blocks.createServer({
    get: (id) => ZEROS.subarray(0, Number(id.split("_")[1])), // It is rdd_SIZE_INDEX.
    put: async (_, data) => check(await sizeOf(data) === data.size),
  });
  console.log(String(server.port));
} else {
  const address = `127.0.0.1:${port}`;
  await serveWorkloads({
    upload(size: number, inFlight: number, ms: number) {
      const step = () => blocks.uploadBlock(address, "1", "rdd_1_0", ZEROS.subarray(0, size));
      return timeLoops(times(inFlight, step), ms, size);
    },
    fetch(size: number, count: number, ms: number) {
      const wanted = Array.from({ length: count }, (_, i) => ({ id: `rdd_${size}_${i}`, size }));
      async function step() {
        for await (const block of blocks.fetchBlocks(address, "1", wanted)) {
          check((await block.bytes()).length === size);
        }
      }
      return timeLoops([step], ms, size * count);
    },
  });
}

// Flintwire's side of the benchmark. It runs one workload for each line of input.

import { TextLineStream } from "@std/streams";
import { TransportConf, TransportContext } from "../mod.ts";

const context = new TransportContext(new TransportConf("rpc"));
await using client = await context.createClient({ port: Number(Deno.args[0]) });

/** Calls a second. */
async function echo(size: number, inFlight: number, ms: number): Promise<number> {
  const body = new Uint8Array(size);
  const start = performance.now();
  let count = 0;
  let isRunning = true;
  await Promise.all(Array.from({ length: inFlight }, async () => {
    while (isRunning) {
      if ((await client.sendRpc(body)).length !== size) throw new Error("wrong size");
      if (++count % 256 === 0) isRunning = performance.now() - start < ms;
    }
  }));
  return count * 1000 / (performance.now() - start);
}

/** Bytes a second. */
async function download(streamId: string, ms: number): Promise<number> {
  const start = performance.now();
  let bytes = 0;
  while (performance.now() - start < ms) {
    for await (const chunk of await client.stream(streamId)) bytes += chunk.length;
  }
  return bytes * 1000 / (performance.now() - start);
}

const lines = Deno.stdin.readable.pipeThrough(new TextDecoderStream())
  .pipeThrough(new TextLineStream());
for await (const line of lines) {
  const [work, a, b, c] = line.split(" ");
  console.log(String(await (work === "echo" ? echo(+a, +b, +c) : download(a, +b))));
}

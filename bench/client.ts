// Flintwire's side of the benchmark. It runs one workload for each line of input.

import { TextLineStream } from "@std/streams";
import { type ByteStream, TransportConf, TransportContext } from "../mod.ts";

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

/** Counts a stream's bytes, with a new chunk for each read. */
async function iterate(stream: ByteStream): Promise<number> {
  let bytes = 0;
  for await (const chunk of stream) bytes += chunk.length;
  return bytes;
}

/** Counts them through one buffer, as Spark's callback does with Netty's pooled ones. */
async function reuse(stream: ByteStream): Promise<number> {
  const reader = stream.getReader({ mode: "byob" });
  let bytes = 0;
  for (let buffer = new ArrayBuffer(1024 * 1024);;) {
    const { value, done } = await reader.read(new Uint8Array(buffer));
    if (done) return bytes;
    bytes += value.length;
    buffer = value.buffer;
  }
}

/** Bytes a second. */
async function download(count: typeof reuse, streamId: string, ms: number): Promise<number> {
  const start = performance.now();
  let bytes = 0;
  while (performance.now() - start < ms) bytes += await count(await client.stream(streamId));
  return bytes * 1000 / (performance.now() - start);
}

const lines = Deno.stdin.readable.pipeThrough(new TextDecoderStream())
  .pipeThrough(new TextLineStream());
for await (const line of lines) {
  const [work, a, b, c] = line.split(" ");
  const count = work === "download-reusing" ? reuse : iterate;
  console.log(String(await (work === "echo" ? echo(+a, +b, +c) : download(count, a, +b))));
}

import { TextLineStream } from "@std/streams";

/** Calls a second, with `inFlight` loops that each await `call`. */
export async function callRate(
  call: () => Promise<unknown>,
  inFlight: number,
  ms: number,
): Promise<number> {
  const start = performance.now();
  let count = 0;
  let isRunning = true;
  await Promise.all(Array.from({ length: inFlight }, async () => {
    while (isRunning) {
      await call();
      if (++count % 64 === 0) isRunning = performance.now() - start < ms;
    }
  }));
  return count * 1000 / (performance.now() - start);
}

/** Runs one workload for each line of input, and prints its figure. */
export async function serveWorkloads(
  workloads: Record<string, (...words: string[]) => Promise<number>>,
): Promise<void> {
  const lines = Deno.stdin.readable.pipeThrough(new TextDecoderStream()).pipeThrough(
    new TextLineStream(),
  );
  for await (const line of lines) {
    const [name, ...words] = line.split(" ");
    console.log(String(await workloads[name](...words)));
  }
}

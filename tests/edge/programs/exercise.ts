// What a client does on each platform. It reports what it saw, for the test to compare.

import { type Address, RpcEnv, SparkClient, withOptions } from "../../../mod.ts";
import type * as primes from "../../../examples/primes.ts";
import type { Caller, service } from "./service.ts";

const MIB = 1024 * 1024;

/** What `exercise` gives when all is well. */
export const EXERCISED = {
  values: ["bigint 1180591620717411303424", "Date 5", "Map 1,2", "bytes 00ff", "text é😀"],
  concurrent: 499_500,
  error: ["RpcError", "No", "refused", [1]],
  calledBack: 41,
  argumentStream: 49_995_000,
  resultStream: 49_995_000,
  mirrored: { bytes: 12 * MIB, wrong: 0 },
  cancelled: "AbortError",
  late: "TimeoutError",
};

/** What `submit` gives when all is well. */
export const SUBMITTED = {
  count: 9592,
  last: { state: "SUCCEEDED", completedTasks: 40, totalTasks: 40 },
  cancelled: "cancelled",
};

async function* upTo(limit: number) {
  for (let n = 0; n < limit; n++) yield n;
}

function mebibytes(count: number): ReadableStream<Uint8Array> {
  let sent = 0;
  return new ReadableStream({
    pull: (output) =>
      sent < count ? output.enqueue(new Uint8Array(MIB).fill(sent++)) : output.close(),
  });
}

export async function exercise(address: Address) {
  const events = new Set<string>();
  const heard = async (event: string) => {
    for (const deadline = Date.now() + 10_000; !events.has(event);) {
      if (Date.now() > deadline) throw new Error(`The server never said "${event}"`);
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
  };
  await using env = await RpcEnv.create({ conf: { "spark.rpc.askTimeout": "20s" } });
  env.setupEndpoint<Caller>("caller", { double: (n) => 2 * n, hear: (e) => void events.add(e) });
  const remote = await env.setupEndpointRef<typeof service>(address, { name: "service" });

  const sent = [2n ** 70n, new Date(5), new Map([[1, 2]]), Uint8Array.of(0, 255), "é😀"] as const;
  const [big, date, map, bytes, text] = await remote.echo(sent) as typeof sent;
  const echoes = await Promise.all(Array.from({ length: 1000 }, (_, n) => remote.echo(n)));
  const error = await remote.refuse().catch((error) => error);

  let resultStream = 0;
  for await (const n of remote.naturals()) {
    if (n === 10_000) break;
    resultStream += n;
  }
  await heard("producer stopped");

  // Three times the carrier's window, in both directions at once.
  const mirrored = { bytes: 0, wrong: 0 };
  for await (const chunk of remote.mirror(mebibytes(12))) {
    const expected = mirrored.bytes / MIB;
    if (!chunk.every((byte) => byte === expected)) mirrored.wrong++;
    mirrored.bytes += chunk.length;
  }

  const cancel = new AbortController();
  const cancelled = withOptions(remote, { signal: cancel.signal }).hang("first");
  await heard("first started");
  cancel.abort();
  await heard("first aborted");
  const late = withOptions(remote, { timeoutMs: 50 }).hang("second");

  return {
    values: [
      `${typeof big} ${big}`,
      `Date ${date.getTime()}`,
      `Map ${[...map.entries()]}`,
      `bytes ${bytes.toHex()}`,
      `text ${text}`,
    ],
    concurrent: echoes.reduce((sum: number, n, i) => n === i ? sum + i : NaN, 0),
    error: [error.name, error.message, error.code, error.data],
    calledBack: await remote.doublePlusOne(20),
    argumentStream: await remote.sum(upTo(10_000)),
    resultStream,
    mirrored,
    cancelled: await cancelled.catch(({ name }) => name),
    late: await late.catch(({ name }) => name),
  };
}

export async function submit(address: string) {
  await using spark = await SparkClient.connect<typeof primes>(address);
  const handle = spark.submit("countPrimes", 100_000);
  const last = (await Array.fromAsync(handle.progress())).at(-1);

  // A second client hears of the cancellation only through the driver.
  await using other = await SparkClient.connect<typeof primes>(address);
  const long = spark.submit("countPrimes", 1e9);
  for await (const state of long.states()) if (state === "STARTED") long.cancel();
  const cancelled = await other.job(long.id).result.catch(({ code }) => code);
  return { count: await handle.result, last, cancelled };
}

export async function whoAmI(address: string, token?: string) {
  await using env = await RpcEnv.create({ token });
  return await (await env.setupEndpointRef<typeof service>(address, { name: "service" })).whoAmI();
}

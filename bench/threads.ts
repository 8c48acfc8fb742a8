// Work that only computes, on two cores against one.

import { RpcEnv, SparkClient } from "../mod.ts";
import { pathOf } from "../tests/process.ts";
import { pool, runLine, timeLoops } from "./loops.mjs";
import { alternate, cli, type Client, compare, elapsed } from "./measure.ts";
import { rowOf, type Run } from "./measure.ts";
import type * as work from "./work.ts";

/** About a millisecond. */
const SPIN_STEPS = 1_000_000;

/** The kernel spreads connections by a hash, so a few might all reach one thread. */
const CONNECTIONS = 32;

async function caller(threads: number, running: AsyncDisposableStack): Promise<Client> {
  const conf = `spark.rpc.io.serverThreads=${threads}`;
  const port = await running.use(cli("serve", pathOf("bench/work.ts"), "--conf", conf)).port();
  const steps = await pool(async () => {
    const env = running.use(await RpcEnv.create());
    const remote = await env.setupEndpointRef<typeof work>(`spark://work@127.0.0.1:${port}`);
    return () => remote.spin(SPIN_STEPS);
  })(CONNECTIONS);
  return { name: "", ask: (line) => runLine({ spin: (ms: number) => timeLoops(steps, ms) }, line) };
}

export async function benchThreads(run: Run): Promise<void> {
  await using running = new AsyncDisposableStack();
  const callers = [await caller(2, running), await caller(1, running)];
  await compare(run, callers, [["Server threads, a CPU-bound handler", "spin", "/s"]]);

  const idle = "Server threads, memory when idle";
  if (run.wants(idle)) {
    const peaks = await alternate([2, 1], async (threads) => {
      await using server = cli("serve", "--conf", `spark.rpc.io.serverThreads=${threads}`);
      await server.port();
      return [server.peakMemoryBytes()];
    });
    run.add(idle, rowOf(callers, "B", peaks));
  }

  const map = "Executors, a CPU-bound map";
  if (!run.wants(map)) return;
  const start = async (executors: number) =>
    running.use(await SparkClient.start({ jobs: pathOf("examples/primes.ts"), executors }));
  const pools = [await start(2), await start(1)];
  const times = await alternate(pools, (spark) => elapsed(() => spark.run("countPrimes", 8e6)));
  run.add(map, rowOf(callers, "ms", times));
}

import { compile, JVM_FLAGS, SPARK_4 } from "../tests/interop/spark.ts";
import { Child, CLI } from "../tests/process.ts";
import { alternate, compare, comparePeaks, compareStarts, contest, deno } from "./measure.ts";
import { figureOf, rowOf, startAll } from "./measure.ts";
import type { Contender, Run, Workload } from "./measure.ts";
import { evictShuffle } from "./shuffle_files.ts";
import { hasFullHeap, JARS, SPARK_SETUPS, YOUNG_HEAP } from "./transport.ts";

/** The transport's jars, and the few more that the handler loads. */
const SHUFFLE_JARS = new RegExp(`${JARS.source}|^(spark-network-shuffle|failureaccess|Roaring)`);

/** "fetch SHUFFLE UNITS CONNECTIONS". */
const ONE_CONNECTION: Workload[] = [
  ["1 KiB blocks", "fetch 1k 1 1", "/s"],
  ["4 KiB blocks", "fetch 4k 1 1", "/s"],
  ["32 KiB blocks", "fetch 32k 32768 1", "B/s"],
  ["1 MiB blocks", "fetch 1m 1048576 1", "B/s"],
  ["4 KiB blocks, 10,000 map files", "fetch many 1 1", "/s"],
];
const TWO_THREADS: Workload[] = [
  ["4 KiB blocks, 16 connections", "fetch 4k 1 16", "/s"],
  ["150,001 B blocks, 16 connections", "fetch odd 150001 16", "B/s"],
  ["10,000 map files, 16 connections", "fetch many 1 16", "/s"],
];

export async function benchShuffle(run: Run): Promise<void> {
  const root = run.directory;
  const sources = ["bench/ShuffleBench.java", "tests/interop/Peers.java"];
  const classPath = await compile(SPARK_4, sources, { jars: SHUFFLE_JARS });
  const connect = (port: string) => deno("bench/shuffle_load.ts", port, root);

  /** By default ours chooses. Spark gets one, since spare threads would only cost it memory. */
  function contenders(threads?: number): Contender[] {
    const ours = [...CLI.toSpliced(1, 0, YOUNG_HEAP), "shuffle-service", "--root", root];
    ours.push("--host", "127.0.0.1", "--port", "0");
    if (threads) ours.push("--conf", `spark.shuffle.io.serverThreads=${threads}`);
    const theirs = [...JVM_FLAGS, "-cp", classPath, "ShuffleBench"];
    return [
      { name: "Flintwire", serve: () => new Child(Deno.execPath(), ours), connect },
      ...SPARK_SETUPS.toSpliced(2, 1).map(({ name, mode, flags }) => ({
        name,
        serve: () => new Child("java", [...flags, ...theirs, mode, `${threads ?? 1}`]),
        connect,
      })),
    ];
  }

  // No two of our services may run at once, since they would share a state directory.
  await compareStarts(run, contenders());
  {
    await using running = await startAll(contenders());
    const { clients } = running;
    await compare(run, clients, ONE_CONNECTION);
    const work = "32 KiB blocks, not in the page cache";
    if (run.wants(work)) {
      for (const client of clients) await client.ask("once 32k 1");
      const figures = await alternate(clients, async (client) => {
        await evictShuffle(root, "32k");
        return await figureOf(client, "once 32k 32768");
      });
      run.add(work, rowOf(clients, "B/s", figures));
    }
    comparePeaks(run, "Peak memory", running, hasFullHeap);
    comparePeaks(run, "Peak memory, Spark's heap cut", running);
  }
  await contest(run, contenders(2), TWO_THREADS);
}

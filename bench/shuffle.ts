import { compile, JVM_FLAGS, SPARK_4 } from "../tests/interop/spark.ts";
import { Child, CLI, pathOf } from "../tests/process.ts";
import { alternate, rates } from "./measure.ts";
import { gigabytesPerSecond, megabytes, milliseconds, perSecond } from "./report.ts";
import { printTable, type Row } from "./report.ts";
import { evictShuffle, type ShuffleName, SHUFFLES, writeShuffle } from "./shuffle_files.ts";
import { JARS, rowOf, SMALL_HEAP } from "./transport.ts";

/** The transport's jars, and the few more that the handler loads. */
const SHUFFLE_JARS = new RegExp(`${JARS.source}|^(spark-network-shuffle|failureaccess|Roaring)`);

/** As docs/shuffle.md starts it. */
const YOUNG_HEAP = "--v8-flags=--max-semi-space-size=2";

/** The first workload also warms the compilers up for the rest. */
const FIRST_WARM_UP_MS = 5000;
const TIMING = { warmUpMs: 1500, roundMs: 500 };

async function contenders(root: string) {
  const sources = ["bench/ShuffleBench.java", "tests/interop/Peers.java"];
  const classPath = await compile(SPARK_4, sources, { jars: SHUFFLE_JARS });
  const ours = [
    ...CLI.toSpliced(1, 0, YOUNG_HEAP),
    "shuffle-service",
    "--host",
    "127.0.0.1",
    "--root",
    root,
    "--port",
    "0",
  ];
  const theirs = [...JVM_FLAGS, "-cp", classPath, "ShuffleBench"];
  return [
    { name: "Flintwire", serve: () => new Child(Deno.execPath(), ours) },
    ...["NIO", "EPOLL"].map((name) => ({
      name,
      serve: () => new Child("java", ["-Xmx1g", ...theirs, name]),
    })),
    {
      name: "EPOLL, small heap",
      serve: () => new Child("java", [...SMALL_HEAP, ...theirs, "EPOLL"]),
    },
  ];
}

export async function benchShuffle(directory: string): Promise<void> {
  const root = await Deno.realPath(await Deno.makeTempDir({ dir: directory }));
  const all = await contenders(root);
  const rows: Row[] = [];
  const addRow = (work: string, format: Row["format"], figures: number[], pick = Math.max) =>
    rows.push(rowOf(all, { work, format }, figures, pick));

  // This comes first, so that no two of our services ever share a state directory.
  const starts = await alternate(all, async ({ serve }) => {
    const start = performance.now();
    await using server = serve();
    await server.port();
    return performance.now() - start;
  });
  for (const name of Object.keys(SHUFFLES)) await writeShuffle(root, name as ShuffleName);

  await using running = new AsyncDisposableStack();
  const servers = all.map(({ serve }) => running.use(serve()));
  const ports = await Promise.all(servers.map((server) => server.port()));
  const load = ["run", "-A", pathOf("bench/shuffle_load.ts")];
  const loads = ports.map((port) =>
    running.use(new Child(Deno.execPath(), [...load, `${port}`, root]))
  );
  const fetched = (name: ShuffleName, warmUpMs = TIMING.warmUpMs) =>
    rates(loads, `fetch ${name}`, { ...TIMING, warmUpMs });
  const asBytes = (name: ShuffleName) => (blocks: number) =>
    gigabytesPerSecond(blocks * SHUFFLES[name].blockBytes);
  const peaks = () => servers.map((server) => server.peakMemoryBytes());

  addRow("1 KiB blocks", perSecond, await fetched("1k", FIRST_WARM_UP_MS));
  addRow("4 KiB blocks", perSecond, await fetched("4k"));
  addRow("32 KiB blocks", asBytes("32k"), await fetched("32k"));
  addRow("1 MiB blocks", asBytes("1m"), await fetched("1m"));
  addRow("4 KiB blocks, 10,000 map files", perSecond, await fetched("many"));
  const uncached = await alternate(loads, async (one) => {
    await evictShuffle(root, "32k");
    return Number(await one.ask("once 32k"));
  });
  addRow("32 KiB blocks, not in the page cache", asBytes("32k"), uncached);
  addRow("Peak memory", megabytes, peaks().slice(0, 3), Math.min);
  addRow("The same, with Spark's heap cut", megabytes, peaks(), Math.min);
  addRow("Time until it listens", milliseconds, starts, Math.min);
  printTable(`Spark ${SPARK_4}`, rows);
}

import { compile, JVM_FLAGS, SPARK_4 } from "../tests/interop/spark.ts";
import { Child, CLI, pathOf } from "../tests/process.ts";
import { gigabytesPerSecond, megabytes, milliseconds, perSecond } from "./report.ts";
import { alternate, rates } from "./measure.ts";
import { printTable, type Row } from "./report.ts";

const WORKLOADS = [
  { work: "64 B echo, 64 in flight", command: "echo 64 64", format: perSecond },
  { work: "4 KiB echo, 64 in flight", command: "echo 4096 64", format: perSecond },
  { work: "64 B echo, 1 in flight", command: "echo 64 1", format: perSecond },
  { work: "256 MiB file stream", command: "download /files/big", format: gigabytesPerSecond },
];

/** 1 GiB is the heap that Spark gives its daemons. The last two trade room for a small footprint. */
const SMALL_HEAP = ["-Xmx64m", "-XX:+UseSerialGC"];
const SPARK_SETUPS = [
  { name: "NIO", mode: "NIO", flags: ["-Xmx1g"] },
  { name: "EPOLL", mode: "EPOLL", flags: ["-Xmx1g"] },
  { name: "NIO, small heap", mode: "NIO", flags: SMALL_HEAP },
  { name: "EPOLL, small heap", mode: "EPOLL", flags: SMALL_HEAP },
];

/** Only what the transport loads, since each further jar slows Spark's start. */
const JARS =
  /^(spark-(network-common|common-utils)|netty|guava|metrics-core|slf4j-api|log4j-(api|core|slf4j)|scala-library|commons-lang3|jackson-(core-2|databind|annot))/;

interface Contender {
  readonly name: string;
  serve(directory: string): Child;
  connect(port: number): Child;
}

async function contenders(): Promise<Contender[]> {
  const classPath = await compile(SPARK_4, "bench/SparkBench.java", { jars: JARS });
  const java = (flags: string[], ...args: string[]) =>
    new Child("java", [...JVM_FLAGS, ...flags, "-cp", classPath, "SparkBench", ...args]);
  const deno = (...args: string[]) => new Child(Deno.execPath(), args);
  return [
    {
      name: "Flintwire",
      serve: (directory) => deno(...CLI, "serve", "--files", directory),
      connect: (port) => deno("run", "-A", pathOf("bench/client.ts"), `${port}`),
    },
    ...SPARK_SETUPS.map(({ name, mode, flags }): Contender => ({
      name,
      serve: (directory) => java(flags, mode, "serve", directory),
      connect: (port) => java(flags, mode, "client", `${port}`),
    })),
  ];
}

export async function benchTransport(directory: string): Promise<void> {
  const block = crypto.getRandomValues(new Uint8Array(65536));
  await Deno.writeFile(`${directory}/big`, ReadableStream.from(Array(4096).fill(block)));
  const all = await contenders();
  const rows: Row[] = [];
  const addRow = (
    row: Pick<Row, "work" | "format">,
    [ours, ...rest]: number[],
    pick = Math.max,
  ) => {
    const theirs = pick(...rest);
    rows.push({ ...row, ours, theirs, best: all[1 + rest.indexOf(theirs)].name });
  };

  await using running = new AsyncDisposableStack();
  const servers = all.map(({ serve }) => running.use(serve(directory)));
  const ports = await Promise.all(servers.map((server) => server.port()));
  const clients = all.map(({ connect }, i) => running.use(connect(ports[i])));
  for (const { command, ...row } of WORKLOADS) {
    addRow(row, await rates(clients, command));
  }
  const peaks = servers.map((server) => server.peakMemoryBytes());
  addRow({ work: "Server's peak memory", format: megabytes }, peaks.slice(0, 3), Math.min);
  addRow({ work: "The same, with Spark's heap cut", format: megabytes }, peaks, Math.min);

  const starts = await alternate(all, async ({ serve }) => {
    const start = performance.now();
    await using server = serve(directory);
    await server.port();
    return performance.now() - start;
  });
  addRow({ work: "Time until it listens", format: milliseconds }, starts, Math.min);
  printTable(`Spark ${SPARK_4}`, rows);
}

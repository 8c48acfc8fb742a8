import { asProperties, compile, JVM_FLAGS, SPARK_4 } from "../tests/interop/spark.ts";
import { Child, CLI, pathOf } from "../tests/process.ts";
import { gigabytesPerSecond, megabytes, milliseconds, perSecond } from "./report.ts";
import { asArguments, CTR, GCM, SASL, TLS } from "../tests/security/helpers.ts";
import { alternate, rates } from "./measure.ts";
import { printTable, type Row } from "./report.ts";

const WORKLOADS = [
  { work: "64 B echo, 64 in flight", command: "echo 64 64", format: perSecond },
  { work: "4 KiB echo, 64 in flight", command: "echo 4096 64", format: perSecond },
  { work: "64 B echo, 1 in flight", command: "echo 64 1", format: perSecond },
  { work: "256 MiB file stream", command: "download /files/big", format: gigabytesPerSecond },
];

/** 1 GiB is the heap that Spark gives its daemons. The last two trade room for a small footprint. */
export const SMALL_HEAP = ["-Xmx64m", "-XX:+UseSerialGC"];
const SPARK_SETUPS = [
  { name: "NIO", mode: "NIO", flags: ["-Xmx1g"] },
  { name: "EPOLL", mode: "EPOLL", flags: ["-Xmx1g"] },
  { name: "NIO, small heap", mode: "NIO", flags: SMALL_HEAP },
  { name: "EPOLL, small heap", mode: "EPOLL", flags: SMALL_HEAP },
];

/** Only what the transport loads, since each further jar slows Spark's start. */
export const JARS =
  /^(spark-(network-common|common-utils)|netty|guava|tink|commons-crypto|protobuf|gson|jna|metrics-core|slf4j-api|log4j-(api|core|slf4j)|scala-library|commons-lang3|jackson-(core-2|databind|annot))/;

interface Contender {
  readonly name: string;
  serve(directory: string): Child;
  connect(port: number): Child;
}

type Settings = Record<string, string | number | boolean>;

async function contenders(conf: Settings = {}, setups = SPARK_SETUPS): Promise<Contender[]> {
  const sources = ["bench/SparkBench.java", "tests/interop/Peers.java"];
  const classPath = await compile(SPARK_4, sources, { jars: JARS });
  const java = (flags: string[], ...args: string[]) =>
    new Child("java", [
      ...JVM_FLAGS,
      ...flags,
      ...asProperties(conf),
      "-cp",
      classPath,
      "SparkBench",
      ...args,
    ]);
  const { "spark.authenticate.secret": secret = "", ...shown } = conf;
  const deno = (...args: string[]) =>
    new Child(Deno.execPath(), args, { env: { _SPARK_AUTH_SECRET: `${secret}` } });
  return [
    {
      name: "Flintwire",
      serve: (directory) => deno(...CLI, "serve", "--files", directory, ...asArguments(shown)),
      connect: (port) =>
        deno("run", "-A", pathOf("bench/client.ts"), `${port}`, JSON.stringify(shown)),
    },
    ...setups.map(({ name, mode, flags }): Contender => ({
      name,
      serve: (directory) => java(flags, mode, "serve", directory),
      connect: (port) => java(flags, mode, "client", `${port}`),
    })),
  ];
}

async function startAll(all: Contender[], directory: string, running: AsyncDisposableStack) {
  const block = crypto.getRandomValues(new Uint8Array(65536));
  await Deno.writeFile(`${directory}/big`, ReadableStream.from(Array(4096).fill(block)));
  const servers = all.map(({ serve }) => running.use(serve(directory)));
  const ports = await Promise.all(servers.map((server) => server.port()));
  return { servers, clients: all.map(({ connect }, i) => running.use(connect(ports[i]))) };
}

/** Our figure comes first, and the best of the rest stands for Spark. */
export function rowOf(
  all: Pick<Contender, "name">[],
  row: Pick<Row, "work" | "format">,
  [ours, ...rest]: number[],
  pick = Math.max,
): Row {
  const theirs = pick(...rest);
  return { ...row, ours, theirs, best: all[1 + rest.indexOf(theirs)].name };
}

export async function benchSecurity(directory: string): Promise<void> {
  const modes = {
    "SASL": SASL,
    "AES-CTR": CTR,
    "AES-GCM": GCM,
    "TLS": { ...TLS, "spark.ssl.rpc.openSslEnabled": true },
  };
  const workloads = [
    WORKLOADS[0],
    { work: "handshakes", command: "connect", format: perSecond },
    WORKLOADS[3],
  ];
  const rows: Row[] = [];
  for (const [mode, conf] of Object.entries(modes)) {
    const all = await contenders(conf, [SPARK_SETUPS[0], SPARK_SETUPS[3]]);
    await using running = new AsyncDisposableStack();
    const { clients } = await startAll(all, directory, running);
    for (const { command, work, format } of workloads) {
      const measured = await rates(clients, command, { warmUpMs: 3000, roundMs: 500 });
      rows.push(rowOf(all, { work: `${mode}, ${work}`, format }, measured));
    }
  }
  printTable(`Spark ${SPARK_4}`, rows);
}

export async function benchTransport(directory: string): Promise<void> {
  const all = await contenders();
  const rows: Row[] = [];
  const addRow = (row: Pick<Row, "work" | "format">, figures: number[], pick?: typeof Math.max) =>
    rows.push(rowOf(all, row, figures, pick));

  await using running = new AsyncDisposableStack();
  const { servers, clients } = await startAll(all, directory, running);
  for (const { command, ...row } of WORKLOADS) addRow(row, await rates(clients, command));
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

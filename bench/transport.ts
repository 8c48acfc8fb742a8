import { asProperties, compile, JVM_FLAGS, SPARK_4 } from "../tests/interop/spark.ts";
import { Child, CLI, pathOf } from "../tests/process.ts";
import { asArguments, CTR, GCM, SASL, TLS } from "../tests/security/helpers.ts";
import { cli, compare, comparePeaks, compareStarts, contest, deno } from "./measure.ts";
import { rates, startAll, writeFile } from "./measure.ts";
import type { Contender, Named, Run, Workload } from "./measure.ts";

const BIG = 2 ** 28;

/** "echo SIZE IN_FLIGHT CONNECTIONS", and "download SIZE". */
const USUAL: Workload[] = [
  ["64 B echo, 64 in flight", "echo 64 64 1", "/s"],
  ["4 KiB echo, 64 in flight", "echo 4096 64 1", "/s"],
  ["64 B echo, 1 in flight", "echo 64 1 1", "/s"],
  ["256 MiB file stream", `download ${BIG}`, "B/s"],
];
const UNTUNED: Workload[] = [
  ["777 B echo, 64 in flight", "echo 777 64 1", "/s"],
  ["13,001 B echo, 64 in flight", "echo 13001 64 1", "/s"],
  ["150,001 B echo, 16 in flight", "echo 150001 16 1", "/s"],
  ["3 MB echo, 4 in flight", "echo 3000000 4 1", "/s"],
  ["Mixed: 8 of 64 B, beside 2 of 1 MB", "mixed 64 8 1000000 2", "/s"],
  ["Mixed: those 2 of 1 MB", "mixed 1000000 2 64 8", "/s"],
  ["64 B echo, 1,000 connections", "echo 64 1 1000", "/s"],
];

/** 1 GiB is the heap that Spark gives its daemons. The last two trade room for a small footprint. */
export const SMALL_HEAP = ["-Xmx64m", "-XX:+UseSerialGC"];
export const SPARK_SETUPS = [
  { name: "NIO", mode: "NIO", flags: ["-Xmx1g"] },
  { name: "EPOLL", mode: "EPOLL", flags: ["-Xmx1g"] },
  { name: "NIO, small heap", mode: "NIO", flags: SMALL_HEAP },
  { name: "EPOLL, small heap", mode: "EPOLL", flags: SMALL_HEAP },
];
const TWO_SETUPS = [SPARK_SETUPS[0], SPARK_SETUPS[3]];

export const hasFullHeap = ({ name }: Named): boolean => !name.includes("small heap");

/** Only what the transport loads, since each further jar slows Spark's start. */
export const JARS =
  /^(spark-(network-common|common-utils)|netty|guava|tink|commons-crypto|protobuf|gson|jna|metrics-core|slf4j-api|log4j-(api|core|slf4j)|scala-library|commons-lang3|jackson-(core-2|databind|annot))/;

/** As docs/shuffle.md starts the service. */
export const YOUNG_HEAP = "--v8-flags=--max-semi-space-size=2";

const PEER = "bench/transport_peer.ts";

type Settings = Record<string, string | number | boolean>;

/** Compiles Spark's side, and writes the files that the wanted rows read, each named by its size. */
async function prepare(run: Run, table: Workload[]) {
  const sizes = table.filter(([work]) => run.wants(work))
    .flatMap(([, command]) => /^(?:download|upload \/.*) (\d+)$/.exec(command)?.[1] ?? []);
  for (const size of new Set(sizes)) await writeFile(`${run.directory}/${size}`, +size);
  const sources = ["bench/SparkBench.java", "bench/Loops.java", "tests/interop/Peers.java"];
  const classPath = await compile(SPARK_4, sources, { jars: JARS });

  return function contenders(setups = SPARK_SETUPS, conf: Settings = {}): Contender[] {
    const spark = [...JVM_FLAGS, ...asProperties(conf), "-cp", classPath, "SparkBench"];
    const { "spark.authenticate.secret": secret = "", ...shown } = conf;
    const ours = (...args: string[]) =>
      new Child(Deno.execPath(), args, { env: { _SPARK_AUTH_SECRET: `${secret}` } });
    return [
      {
        name: "Flintwire",
        serve: () => ours(...CLI, "serve", "--files", run.directory, ...asArguments(shown)),
        connect: (port) =>
          ours("run", "-A", pathOf(PEER), `127.0.0.1:${port}`, JSON.stringify(shown)),
      },
      ...setups.map(({ name, mode, flags }): Contender => ({
        name,
        serve: () => new Child("java", [...flags, ...spark, mode, "serve", run.directory]),
        connect: (port) => new Child("java", [...flags, ...spark, mode, "client", port]),
      })),
    ];
  };
}

export async function benchTransport(run: Run): Promise<void> {
  const contenders = await prepare(run, USUAL);
  {
    await using running = await startAll(contenders());
    await compare(run, running.clients, USUAL);
    comparePeaks(run, "Server's peak memory", running, hasFullHeap);
    comparePeaks(run, "Server's peak memory, Spark's heap cut", running);
    const work = "Server's peak memory, our young heap capped";
    if (run.wants(work)) {
      const args = [...CLI.toSpliced(1, 0, YOUNG_HEAP), "serve", "--files", run.directory];
      const serve = () => new Child(Deno.execPath(), args);
      await using capped = await startAll([{ ...contenders()[0], serve }]);
      for (const [, command] of USUAL) await rates(capped.clients, command);
      const servers = running.servers.with(0, capped.servers[0]);
      comparePeaks(run, work, { servers, clients: running.clients }, hasFullHeap);
    }
    await compare(run, running.clients, UNTUNED);
    comparePeaks(run, "Server's peak memory after all these", running);
  }
  await contest(run, contenders(TWO_SETUPS, { "spark.rpc.io.serverThreads": 2 }), [
    ["64 B echo, 1,000 connections, 2 threads", "echo 64 1 1000", "/s"],
  ]);
  const [ours, ...theirs] = contenders(TWO_SETUPS);
  const connect = (port: string) => deno(PEER, `127.0.0.1:${port}`, "{}", "--no-headroom");
  await contest(
    run,
    [{ ...ours, connect }, ...theirs],
    [USUAL[1], UNTUNED[2], USUAL[3]].map(([work, ...rest]) => [`${work}, no headroom`, ...rest]),
  );
  await compareStarts(run, contenders());
}

export async function benchFiles(run: Run): Promise<void> {
  const downloads: Workload[] = [
    ["5,001 B file stream", "download 5001", "B/s"],
    ["700 kB file stream", "download 700000", "B/s"],
    ["2.5 GiB file stream", `download ${10 * BIG}`, "B/s"],
  ];
  const uploads: Workload[] = [
    ["13,001 B upload", "upload - 13001", "B/s"],
    ["30 MB upload", "upload - 30000000", "B/s"],
    ["256 MiB upload from a file", `upload ${run.directory} ${BIG}`, "B/s"],
  ];
  const [ours, ...theirs] = (await prepare(run, [...downloads, ...uploads]))(TWO_SETUPS);
  await contest(run, [ours, ...theirs], downloads);
  await contest(run, [{ ...ours, serve: () => deno(PEER) }, ...theirs], uploads);
}

export async function benchSecurity(run: Run): Promise<void> {
  const modes = Object.entries({
    "SASL": SASL,
    "AES-CTR": CTR,
    "AES-GCM": GCM,
    "TLS": { ...TLS, "spark.ssl.rpc.openSslEnabled": true },
  });
  const tableOf = (mode: string) =>
    [USUAL[0], ["handshakes", "connect", "/s"] as const, USUAL[3]]
      .map(([work, ...rest]): Workload => [`${mode}, ${work}`, ...rest]);
  const contenders = await prepare(run, modes.flatMap(([mode]) => tableOf(mode)));
  for (const [mode, conf] of modes) await contest(run, contenders(TWO_SETUPS, conf), tableOf(mode));
}

/** One server, reached through the gateway and by its own WebSocket port. */
export async function benchGateway(run: Run): Promise<void> {
  await writeFile(`${run.directory}/${BIG}`, BIG);
  await using server = cli("serve", "--files", run.directory, "--http-port", "0");
  const [tcp, direct] = [await server.port(), await server.port()];
  await using gateway = cli("gateway", "--to", `127.0.0.1:${tcp}`);
  await using bridged = deno(PEER, `ws://127.0.0.1:${await gateway.port()}`);
  await using unbridged = deno(PEER, `ws://127.0.0.1:${direct}`);
  const clients = [bridged, unbridged].map((client) => Object.assign(client, { name: "" }));
  await compare(run, clients, [USUAL[0], USUAL[2], UNTUNED[2], USUAL[3], UNTUNED.at(-1)!]);
}

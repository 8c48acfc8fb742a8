import { compile, JVM_FLAGS, SPARK_4 } from "../tests/interop/spark.ts";
import { startCluster } from "../tests/interop/cluster.ts";
import { installPackages } from "../tests/edge/npm.ts";
import { check, Child, CLI, pathOf } from "../tests/process.ts";
import { alternate, rates } from "./measure.ts";
import { gigabytesPerSecond, milliseconds, perSecond, printTable, type Row } from "./report.ts";

// Shorter than the other suites' times, since no JVM has to warm up.
const TIMES = { warmUpMs: 2000, roundMs: 700 };

const CONTENDERS = [
  { name: "Flintwire, TCP", program: "flintwire.ts", carrier: "tcp" },
  { name: "Flintwire, ws", program: "flintwire.ts", carrier: "ws" },
  { name: "Cap'n Web, TCP", program: "capnweb.mjs", carrier: "tcp" },
  { name: "Cap'n Web, ws", program: "capnweb.mjs", carrier: "ws" },
  { name: "grpc-js", program: "grpc.mjs", carrier: "tcp" },
] as const;

const WORKLOADS = [
  { work: "64 in flight", command: "call 64", format: perSecond },
  { work: "1 in flight", command: "call 1", format: perSecond },
  { work: "stream of small items", command: "items", format: perSecond },
  { work: "stream of 1 MiB arrays", command: "blocks", format: gigabytesPerSecond },
];

export async function benchTyped(): Promise<void> {
  const env = { NODE_PATH: await installPackages("bench/typed/package.json", "bench-typed") };
  const deno = ["run", "-A", "--config", pathOf("bench/deno.json")];
  await using running = new AsyncDisposableStack();
  const start = (program: string, ...args: string[]) => {
    const words = [pathOf(`bench/typed/${program}`), ...args];
    return running.use(
      program.endsWith(".ts")
        ? new Child(Deno.execPath(), [...deno, ...words])
        : new Child("node", words, { env }),
    );
  };
  const clients: Child[] = [];
  for (const { program, carrier } of CONTENDERS) {
    clients.push(start(program, carrier, `${await start(program, carrier).port()}`));
  }

  const [overTcp, overWebSocket]: Row[][] = [[], []];
  for (const { work, command, format } of WORKLOADS) {
    const measured = await rates(clients, command, TIMES);
    const results = CONTENDERS.map((contender, i) => ({ ...contender, rate: measured[i] }));
    console.log(`${work}: ${results.map((one) => `${one.name} ${format(one.rate)}`).join("; ")}`);

    const [tcp, ws, ...peers] = results;
    const row = (over: string, ours: number, rivals: typeof peers): Row => {
      const [best] = rivals.toSorted((a, b) => b.rate - a.rate);
      return { work: `${over}, ${work}`, ours, theirs: best.rate, best: best.name, format };
    };
    overTcp.push(row("TCP", tcp.rate, peers));
    overWebSocket.push(row("WebSocket", ws.rate, peers.filter(({ carrier }) => carrier === "ws")));
  }
  console.log();
  printTable("Best peer", [...overTcp, ...overWebSocket]);
}

/** A whole process that checks a Master's endpoint and exits: ours, and one with Spark's RpcEnv. */
export async function benchProbe(): Promise<void> {
  const classPath = await compile(SPARK_4, [
    "tests/interop/EndpointPeer.java",
    "tests/interop/Peers.java",
  ]);
  await using cluster = await startCluster(SPARK_4, { hasWorker: false });
  const port = `${cluster.masterPort}`;
  const quickStart = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
  const probes = [
    () => check(Deno.execPath(), [...CLI, "probe", `127.0.0.1:${port}`, "Master"]),
    () =>
      check("java", [
        ...JVM_FLAGS,
        ...quickStart,
        "-cp",
        classPath,
        "EndpointPeer",
        "probe",
        port,
        "Master",
      ]),
  ];
  const [ours, theirs] = await alternate(probes, async (probe) => {
    const start = performance.now();
    await probe();
    return performance.now() - start;
  });
  printTable(`Spark ${SPARK_4}`, [{
    work: "Probe a Master",
    ours,
    theirs,
    best: "C1 only",
    format: milliseconds,
  }]);
}

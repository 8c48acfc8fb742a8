// The processes of a shuffle on a standalone cluster: the application, and either service.

import { Child, CLI } from "../process.ts";
import { asProperties, compile, JVM_FLAGS, LOCAL_SPARK } from "./spark.ts";

/** Gives the class path for `startJob` and `startStockService`. */
export function compileShuffle(version: string): Promise<string> {
  const sources = ["ShuffleJob", "EndpointPeer", "Peers"];
  return compile(version, sources.map((name) => `tests/interop/${name}.java`));
}

export interface JobShape {
  maps: number;
  reducers: number;
  rowsPerMap: number;
  rowBytes: number;
}

/** What ShuffleJob must answer to `shuffle` and to `persist`. */
export function expectedSum({ maps, rowsPerMap }: JobShape): number {
  const rows = maps * rowsPerMap;
  return rows * (rows - 1) / 2;
}

interface JobOptions {
  masterPort: number;
  servicePort: number;
  /** An empty folder, where each run of a task leaves a file. */
  traces: string;
  shape: JobShape;
  conf?: object;
}

/** ShuffleJob on two executors, which take each other's blocks from the service. */
export function startJob(classPath: string, options: JobOptions) {
  const { masterPort, servicePort, traces, shape, conf } = options;
  const settings = asProperties({
    ...LOCAL_SPARK.conf,
    "spark.master": `spark://127.0.0.1:${masterPort}`,
    "spark.local.dir": traces,
    "spark.executor.cores": 1,
    "spark.executor.memory": "512m",
    "spark.executor.extraClassPath": classPath.split(":")[0],
    "spark.locality.wait": 0,
    "spark.shuffle.service.enabled": true,
    "spark.shuffle.service.port": servicePort,
    // Otherwise executors of one host read each other's shuffle and RDD files, and fetch nothing.
    "spark.shuffle.readHostLocalDisk": false,
    "spark.storage.localDiskByExecutors.cacheSize": 0,
    ...conf,
  });
  const child = new Child("java", [
    ...["-Xmx512m", "-XX:TieredStopAtLevel=1", ...JVM_FLAGS, ...settings],
    ...["-cp", classPath, "ShuffleJob", traces],
    ...[shape.maps, shape.reducers, shape.rowsPerMap, shape.rowBytes].map(String),
  ], { cwd: traces, env: LOCAL_SPARK.env });
  return {
    /** `blocks` and `bytes` are what Spark counted as remote shuffle reads during the command. */
    async run(command: "shuffle" | "persist" | "unpersist" | "await-loss") {
      const answer = JSON.parse(await child.ask(command));
      return answer as { result: number | boolean; blocks: number; bytes: number };
    },
    /** The executor's process id, for each run of a task so far. */
    runsOf: (kind: "map" | "rdd") =>
      [...Deno.readDirSync(`${traces}/${kind}`)].map(({ name }) => parseInt(name)),
    async finish() {
      await child.ask("stop");
    },
    [Symbol.asyncDispose]: () => child[Symbol.asyncDispose](),
  };
}

/** Our service. Disposing of it is a SIGKILL. */
export async function startService(root: string, { port = 0, secret = "" } = {}) {
  await using running = new AsyncDisposableStack();
  const child = running.use(
    new Child(Deno.execPath(), [
      ...[...CLI, "shuffle-service", "--host", "127.0.0.1", "--root", root],
      ...["--port", `${port}`, "--http-port", "0"],
    ], { env: secret ? { _SPARK_AUTH_SECRET: secret } : {} }),
  );
  const [servicePort, httpPort] = [await child.port(), await child.port()];
  const stack = running.move();
  return {
    port: servicePort,
    async metrics() {
      const page = await (await fetch(`http://127.0.0.1:${httpPort}/metrics`)).text();
      const read = (name: string) =>
        Number(new RegExp(`^flintwire_shuffle_${name} (\\d+)$`, "m").exec(page)![1]);
      return {
        blocks: read("blocks_total"),
        bytes: read("bytes_total"),
        failures: read("failures_total"),
        executors: read("executors"),
      };
    },
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

/** Spark's ExternalBlockHandler, which prints its port. Its main class binds every interface. */
export function startStockService(classPath: string, conf = {}): Child {
  const flags = ["-Xmx1g", ...JVM_FLAGS, ...asProperties(conf)];
  return new Child("java", [...flags, "-cp", classPath, "EndpointPeer", "shuffle"]);
}

// Whole commands, from the start of the process to its exit.

import { startCluster } from "../tests/interop/cluster.ts";
import { compile, JVM_FLAGS, SPARK_4 } from "../tests/interop/spark.ts";
import { check, CLI, pathOf } from "../tests/process.ts";
import { alternate, cli, elapsed, rowOf, type Run, writeFile } from "./measure.ts";

const WORK = pathOf("bench/work.ts");

export async function benchCli(run: Run): Promise<void> {
  await using raw = cli("serve", "--files", run.directory);
  await using typed = cli("serve", WORK);
  await using driver = cli("driver", WORK);
  const [echo, work, jobs] = await Promise.all([raw, typed, driver].map((it) => it.port()))
    .then((ports) => ports.map((port, i) => `spark://${i === 1 ? "work@" : ""}127.0.0.1:${port}`));
  const saved = `${run.directory}/saved`;
  const get = (size: number, ...more: string[]) => ["get", `${echo}/files/${size}`, ...more];
  const commands: [work: string, args: string[], sizes?: { input?: number; file?: number }][] = [
    ["call, 5 B", ["call", echo, "hello"]],
    ["call, 10 MB", ["call", echo], { input: 1e7 }],
    ["call, 100 MB", ["call", echo], { input: 1e8 }],
    ["call a method", ["call", work, "echo", "1"]],
    ["call for 30,000 records", ["call", work, "records", "30000"]],
    ["call for 300,000 records", ["call", work, "records", "300000"]],
    ["call for a stream of 100,000 records", ["call", work, "stream", "100000"]],
    ["get 5,001 B", get(5001), { file: 5001 }],
    ["get 100 MB into a pipe", get(1e8), { file: 1e8 }],
    ["get 100 MB into a file", get(1e8, "-o", saved), { file: 1e8 }],
    ["get 1 GB into a file", get(1e9, "-o", saved), { file: 1e9 }],
    ["submit to a new driver", ["submit", WORK, "echo", "1"]],
    ["submit to a running driver", ["submit", jobs, "echo", "1"]],
    ["submit for 300,000 records", ["submit", jobs, "records", "300000"]],
    ["submit 10,000 tasks", ["submit", jobs, "fanOut", "10000"]],
  ];
  for (const [name, args, { input = 0, file = 0 } = {}] of commands) {
    if (!run.wants(name)) continue;
    if (file) await writeFile(`${run.directory}/${file}`, file);
    if (input) await writeFile(`${run.directory}/${input}`, input);
    // Through real pipes, whose other ends cost next to nothing.
    const script = `set -o pipefail; cat "$0" | "$@" | cat >/dev/null`;
    const from = input ? `${run.directory}/${input}` : "/dev/null";
    const time = () =>
      elapsed(() => check("bash", ["-c", script, from, Deno.execPath(), ...CLI, ...args]));
    run.add(name, rowOf([], "ms", await alternate([args], time, 3)));
  }
}

/** Checks a Master's endpoint: our command, and a program with Spark's RpcEnv. */
export async function benchProbe(run: Run): Promise<void> {
  const sources = ["tests/interop/EndpointPeer.java", "tests/interop/Peers.java"];
  const classPath = await compile(SPARK_4, sources);
  await using cluster = await startCluster(SPARK_4, { hasWorker: false });
  const port = `${cluster.masterPort}`;
  const java = [...JVM_FLAGS, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath];
  const all = [
    { name: "", program: Deno.execPath(), args: [...CLI, "probe", `127.0.0.1:${port}`, "Master"] },
    { name: "C1 only", program: "java", args: [...java, "EndpointPeer", "probe", port, "Master"] },
  ];
  const times = await alternate(all, ({ program, args }) => elapsed(() => check(program, args)));
  run.add("Probe a Master", rowOf(all, "ms", times));
}

import { SparkClient } from "../mod.ts";
import { compile, HIVE, installHive, installSpark, JVM_FLAGS } from "../tests/interop/spark.ts";
import { LOCAL_SPARK, SPARK_3 } from "../tests/interop/spark.ts";
import { check, Child, pathOf } from "../tests/process.ts";
import * as loops from "./loops.mjs";
import { alternate, compare, contest, deno, elapsed, rowOf, type Run } from "./measure.ts";
import { records } from "./work.ts";

const jobs = pathOf("bench/work.ts");

export async function benchJobs(run: Run): Promise<void> {
  const hiveExecJar = await installHive(HIVE.hive3);
  const sources = ["bench/HiveBench.java", "bench/Loops.java"];
  const classPath = await compile(SPARK_3, sources, { first: [hiveExecJar] });
  const hive = [...JVM_FLAGS, "-cp", classPath, "org.apache.hive.spark.client.rpc.HiveBench"];
  const contenders = Object.entries({
    "Flintwire": (...args: string[]) => deno("bench/job_peer.ts", ...args),
    "G1": (...args: string[]) => new Child("java", ["-XX:+UseG1GC", ...hive, ...args]),
    "serial GC": (...args: string[]) => new Child("java", ["-XX:+UseSerialGC", ...hive, ...args]),
  }).map(([name, start]) => ({
    name,
    serve: () => start("serve"),
    connect: (port: string) => start("client", port),
  }));
  await contest(run, contenders, [
    ["Calls, 64 in flight", "call 36 64", "/s"],
    ["Calls, 1 in flight", "call 36 1", "/s"],
    ["Calls of 13,001 characters, 16 in flight", "call 13001 16", "/s"],
    ["Calls of 3 million characters, 2 in flight", "call 3000000 2", "/s"],
  ]);

  const work = "Launch to first result";
  if (!run.wants(work)) return;
  const options = { sparkHome: await installSpark(SPARK_3), hiveExecJar, ...LOCAL_SPARK };
  const all = [{ name: "Flintwire" }, { name: "local[1]" }];
  const times = await alternate(all, async (one) => {
    await using running = new AsyncDisposableStack();
    return await elapsed(async () =>
      one === all[0]
        ? running.use(await SparkClient.start({ jobs })).run("echo", 1)
        : running.use(await SparkClient.startHive({ ...options, dialect: "hive3" }))
          .getDefaultParallelism()
    );
  }, 3);
  run.add(work, rowOf(all, "ms", times));
}

/** Whole jobs on our own driver, which no peer can run. */
export async function benchTasks(run: Run): Promise<void> {
  await using spark = await SparkClient.start({ jobs, executors: 2 });
  const echo = (input: Uint8Array | object[]) => async () =>
    loops.check((await spark.run("echo", input)).length === input.length);
  const workloads = {
    small: (inFlight: number, ms: number) => loops.timeLoops(loops.times(inFlight, echo([])), ms),
    bytes: (size: number, ms: number) => loops.timeLoops([echo(new Uint8Array(size))], ms, size),
    records: (count: number, ms: number) => loops.timeLoops([echo(records(count))], ms, count),
    map(count: number, ms: number) {
      const step = async () => loops.check(await spark.run("fanOut", count) === count);
      return loops.timeLoops([step], ms, count);
    },
  };
  await compare(run, [{ name: "Flintwire", ask: (line) => loops.runLine(workloads, line) }], [
    ["Small jobs, 1 in flight", "small 1", "/s"],
    ["Small jobs, 50 in flight", "small 50", "/s"],
    ["400 kB in and out", "bytes 400000", "B/s"],
    ["4 MB in and out", "bytes 4000000", "B/s"],
    ["40 MB in and out", "bytes 40000000", "B/s"],
    ["Records in and out, 30,000 a job", "records 30000", "/s"],
    ["Records in and out, 300,000 a job", "records 300000", "/s"],
    ["Empty tasks, 500 a map", "map 500", "/s"],
    ["Empty tasks, 5,000 a map", "map 5000", "/s"],
    ["Empty tasks, 50,000 a map", "map 50000", "/s"],
  ]);

  const work = "Memory that 100,000 jobs leave";
  if (!run.wants(work)) return;
  const args = ["run", "-A", "--v8-flags=--expose-gc", pathOf("bench/job_memory.ts")];
  run.add(work, ["B", [Number(await check(Deno.execPath(), args))]]);
}

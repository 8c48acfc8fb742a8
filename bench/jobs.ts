import { SparkClient } from "../mod.ts";
import { compile, HIVE, installHive, installSpark, JVM_FLAGS } from "../tests/interop/spark.ts";
import { LOCAL_SPARK, SPARK_3 } from "../tests/interop/spark.ts";
import { check, Child, pathOf } from "../tests/process.ts";
import { alternate, rates } from "./measure.ts";
import { milliseconds, perSecond, printTable, type Row } from "./report.ts";

const jobs = pathOf("examples/primes.ts");

async function callRows(hiveExecJar: string): Promise<Row[]> {
  const classPath = await compile(SPARK_3, "bench/HiveBench.java", { first: [hiveExecJar] });
  const java = (gc: string) => (...args: string[]) =>
    new Child("java", [
      ...JVM_FLAGS,
      gc,
      "-cp",
      classPath,
      "org.apache.hive.spark.client.rpc.HiveBench",
      ...args,
    ]);
  const ours = (...args: string[]) =>
    new Child(Deno.execPath(), ["run", "-A", pathOf("bench/job_peer.ts"), ...args]);

  await using running = new AsyncDisposableStack();
  const clients: Child[] = [];
  for (const start of [ours, java("-XX:+UseG1GC"), java("-XX:+UseSerialGC")]) {
    clients.push(running.use(start("client", `${await running.use(start("serve")).port()}`)));
  }
  const rows: Row[] = [];
  for (const inFlight of [64, 1]) {
    const [ours, g1, serial] = await rates(clients, `call ${inFlight}`);
    const peer = { theirs: Math.max(g1, serial), best: g1 > serial ? "G1" : "serial GC" };
    rows.push({ work: `Calls, ${inFlight} in flight`, ours, ...peer, format: perSecond });
  }
  return rows;
}

async function launchRow(hiveExecJar: string): Promise<Row> {
  const hive = { sparkHome: await installSpark(SPARK_3), hiveExecJar, ...LOCAL_SPARK };
  const [ours, theirs] = await alternate([true, false], async (isOurs) => {
    const start = performance.now();
    await using spark = await (isOurs
      ? SparkClient.start({ jobs })
      : SparkClient.startHive({ ...hive, dialect: "hive3" }));
    await (isOurs
      ? (spark as SparkClient).run("countInRange", [0, 9])
      : spark.getDefaultParallelism());
    return performance.now() - start;
  });
  return { work: "Launch to first result", ours, theirs, best: "local[1]", format: milliseconds };
}

async function printScaling(): Promise<void> {
  await using one = await SparkClient.start({ jobs, executors: 1 });
  await using two = await SparkClient.start({ jobs, executors: 2 });
  const [slow, fast] = await alternate([one, two], async (spark) => {
    const start = performance.now();
    await spark.run("countPrimes", 8_000_000);
    return performance.now() - start;
  });
  const times = `${milliseconds(slow)} on one executor, ${milliseconds(fast)} on two`;
  console.log(`A CPU-bound map: ${times}, ${(slow / fast).toFixed(2)}x`);
}

export async function benchJobs(): Promise<void> {
  const jar = await installHive(HIVE.hive3);
  printTable(`Hive ${HIVE.hive3}`, [...await callRows(jar), await launchRow(jar)]);
  await printScaling();
  const args = ["run", "-A", "--v8-flags=--expose-gc", pathOf("bench/job_memory.ts")];
  const { growth, rate } = JSON.parse(await check(Deno.execPath(), args));
  console.log(
    `100,000 jobs: ${perSecond(rate)}, and memory grew by ${Math.round(growth / 1000)} kB\n`,
  );
}

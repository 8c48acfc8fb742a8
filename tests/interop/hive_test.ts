import { assert, assertEquals, assertRejects } from "@std/assert";
import { encodeValue, JobError, RemoteDriver, SparkClient } from "../../mod.ts";
import { tempDir, test } from "../helpers.ts";
import { FIXTURES } from "../jobs/helpers.ts";
import { check } from "../process.ts";
import {
  compile,
  HIVE,
  installHive,
  installSpark,
  JVM_FLAGS,
  LOCAL_SPARK,
  SPARK_3,
} from "./spark.ts";

const SOURCES = ["HiveClient", "ModuleJob", "StageSize"].map((name) =>
  `tests/interop/hive/${name}.java`
);

for (const [dialect, version] of Object.entries(HIVE) as [keyof typeof HIVE, string][]) {
  const hiveExecJar = await installHive(version);
  const sparkHome = await installSpark(SPARK_3);

  test(`Hive ${version}: our client runs the stock jobs on its RemoteDriver`, async () => {
    await using dir = await tempDir();
    await Deno.writeTextFile(`${dir.path}/data.txt`, "data");
    await check("jar", ["cf", "more.jar", "data.txt"], { cwd: dir.path });
    const log: string[] = [];
    const options = { ...LOCAL_SPARK, master: "local[3]", sparkHome, hiveExecJar, dialect };
    await using spark = await SparkClient.startHive({
      ...options,
      onLog: (line) => log.push(line),
    });
    assertEquals([await spark.getExecutorCount(), await spark.getDefaultParallelism()], [0, 3]);
    await spark.addFile(`${dir.path}/data.txt`);
    await spark.addJar(`${dir.path}/more.jar`);
    await assertRejects(() => spark.addFile(`${dir.path}/none`), JobError, "Exception");
    await spark.stop({ timeoutMs: 60_000 });
    for (
      const line of [/Added file .*data.txt/, /Added JAR .*more.jar/, /Shutting down remote driver/]
    ) {
      assert(log.some((logged) => line.test(logged)), `${line} is not in:\n${log.join("\n")}`);
    }
  });

  test(`Hive ${version}: its Rpc runs jobs on our driver, and stops it`, async () => {
    await using dir = await tempDir();
    await Deno.writeTextFile(`${dir.path}/data.txt`, "data");
    const classPath = await compile(SPARK_3, SOURCES, {
      first: [hiveExecJar],
    });
    const secret = "a secret";
    const options = { jobs: FIXTURES, executors: 3, allowPaths: [dir.path], secret, dialect };
    await using driver = await RemoteDriver.create(options);
    const hex = (value: unknown) => encodeValue(value).toHex();
    const output = await check("java", [
      ...[
        ...JVM_FLAGS,
        "-cp",
        classPath,
        "org.apache.hive.spark.client.HiveClient",
        `${driver.port}`,
      ],
      ...[`${dir.path}/data.txt`, "readAdded", hex("data.txt")],
      ...["mapOf", hex(["zeros", [5]]), "fail", hex("as asked")],
    ], { env: { SECRET: secret } });
    assertEquals(output.trim().split("\n"), [
      ...["GetExecutorCountJob 3", "GetDefaultParallelismJob 3", "AddFileJob null"],
      ...["JobStarted", `JobResult ${hex("data")}`],
      ...["JobStarted", "StageSize 1", "JobSubmitted", "JobMetrics 1 7"],
      ...[`JobResult ${hex([new Uint8Array(5)])}`, "JobStarted", "JobResult RpcError: as asked"],
    ]);
    await driver.closed;
  });
}

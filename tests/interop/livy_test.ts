// Livy's driver listens on every interface, so this file runs itself again in a network namespace
// that has only loopback. LIVY_HOME names Livy's jars; without it, Maven is asked for them.

import { assert, assertEquals, assertLess, assertMatch, assertRejects } from "@std/assert";
import { ConfigError } from "../../conf/config_provider.ts";
import { JobConf } from "../../conf/job_conf.ts";
import { JobError } from "../../jobs/job_error.ts";
import { dialJobPeer } from "../../jobs/job_handshake.ts";
import { LivySession } from "../../jobs/livy/livy_session.ts";
import { exists, findLivyJars, LIVY_JARS } from "../../jobs/livy/locations.ts";
import { livyKryo } from "../../jobs/livy/statements.ts";
import { ConnectionError } from "../../transport/errors.ts";
import { ignore } from "../../transport/waiting.ts";
import { sleep, tempDir, until } from "../helpers.ts";
import { check, Child, CLI, pathOf, run } from "../process.ts";
import { installSpark, SPARK_3, SPARK_4 } from "./spark.ts";

const ISOLATE = ["-rnu", "sh", "-c", 'ip link set lo up && hostname localhost && exec "$@"', "sh"];
const ENDLESS = "select sum(hash(id)) from range(0, 1000000000000, 1, 100000)";

const succeeds = (command: string, args: string[]) =>
  run(command, args).then(({ code }) => code === 0, () => false);

async function releasedJars(): Promise<string | undefined> {
  for (const version of ["0.9.0-incubating", "0.8.0-incubating"]) {
    const home = pathOf(`.cache/livy-${version}`);
    const isWhole = () => findLivyJars(home).then(() => true, () => false);
    for (const jar of await isWhole() ? [] : LIVY_JARS) {
      const args = [`-Dartifact=org.apache.livy:${jar}:${version}`, `-DoutputDirectory=${home}`];
      if (!await succeeds("mvn", ["-q", "dependency:copy", ...args])) break;
    }
    if (await isWhole()) return home;
  }
}

async function start(dir: string, master: string, defaults = "") {
  await Deno.writeTextFile(
    `${dir}/spark-defaults.conf`,
    `spark.ui.enabled false\nspark.sql.warehouse.dir ${dir}/warehouse\n${defaults}`,
  );
  const sparkHome = await installSpark(SPARK_3);
  return await LivySession.start({ sparkHome, master, env: { SPARK_CONF_DIR: dir } });
}

async function assertCancels(session: LivySession, statement: "sql" | "python", code: string) {
  const stop = new AbortController();
  const onProgress = (done: number) => done > 0 && stop.abort(new Error("enough"));
  const options = { signal: stop.signal, onProgress };
  await assertRejects(() => session[statement](code, options), Error, "enough");
  const active = "println(sc.statusTracker.getActiveJobIds.length)";
  await until(async () => (await session.scala(active, { timeoutMs: 10_000 })).text === "0\n");
}

/** For each statement, from the driver's stamp of its end to our caller having the rows. */
async function warmDelaysMs(session: LivySession, count: number): Promise<number[]> {
  const dispatcher = { ReplState: ignore };
  const options = { conf: new JobConf({}, "livy"), kryo: livyKryo(), dispatcher };
  await using rpc = await dialJobPeer(session.address, session.credentials(), options);
  const delays = [];
  for (let i = 0; i < count; i++) {
    await session.sql("select 1");
    const returned = Date.now();
    await sleep(20); // The stamp is set just after the state.
    const { statements } = await rpc.call<{ statements: { value: { completed: bigint }[] } }>(
      { $: "GetReplJobResults", allResults: true },
    );
    delays.push(returned - Number(statements.value.at(-1)!.completed));
  }
  return delays.sort((a, b) => a - b);
}

async function onLocal(t: Deno.TestContext) {
  await using dir = await tempDir();
  await using session = await start(dir.path, "local[2]", "spark.driver.maxResultSize 64m");
  const cell = async (sql: string) => (await session.sql(`select ${sql}`)).rows[0][0];

  await t.step("every type arrives exactly, collected or paged", async () => {
    const cases: [string, unknown][] = [
      ["-9223372036854775807L", -9223372036854775807n],
      ["12345678901234567890.123456789012345678", "12345678901234567890.123456789012345678"],
      ["cast(1e-18 as decimal(38,18))", "0.000000000000000001"],
      ["timestamp'1969-12-31 23:59:59.999999+01:00'", "1969-12-31T22:59:59.999999Z"],
      ["timestamp_ntz'0001-01-01 00:00:00.000001'", "0001-01-01T00:00:00.000001"],
      ["date'1582-10-10'", "1582-10-10"],
      ["array(double('nan'), double('-inf'), 4.9e-324d, null)", [NaN, -Infinity, 5e-324, null]],
      ["x'00ff'", Uint8Array.of(0, 255)],
      ["null", null],
      ["'é😀\\n\\u0000'", "é😀\n\0"],
      ["named_struct('a', array(1L), 'b', -1Y, 'c', true)", { a: [1n], b: -1, c: true }],
      ["map(1L, map('k', 0.10))", new Map([[1n, new Map([["k", "0.10"]])]])],
      ["interval 14 months", "P1Y2M"],
      ["interval '1 00:00:00.000001' day to second", "PT24H0.000001S"],
    ];
    const sql = `select ${cases.map(([text]) => `${text} as x`).join(", ")} from range(1001)`;
    const { schema, rows } = await session.sql(sql);
    assertEquals(schema[1], { name: "x", type: "decimal(38,18)", nullable: false });
    const show = (value: unknown) => Deno.inspect(value, { depth: 9 });
    for (const all of [rows, await Array.fromAsync(session.rows(sql))]) {
      assertEquals([all.length, show(all[1000])], [1001, show(cases.map(([, value]) => value))]);
    }
  });

  await t.step("parameters are bound as values", async () => {
    const text = `'; drop table t; --"""\\u0022 \${env:HOME} ${"é".repeat(70_000)}`;
    const params = [text, 2n ** 63n - 1n, 0.1, NaN, null, true, Uint8Array.of(7)];
    assertEquals((await session.sql("select ?, ?, ?, ?, ?, ?, ?", { params })).rows, [params]);
    const named = await session.sql("select :at", { params: { at: new Date(1) } });
    assertEquals(named.rows, [["1970-01-01T00:00:00.001000Z"]]);
  });

  await t.step("rows pages in order through partitions of any size and number", async () => {
    // The first partition alone is over spark.driver.maxResultSize, even when compressed.
    const noise = "concat_ws('', transform(sequence(1, 32), i -> sha2(string(id * 32 + i), 512)))";
    const sql = `select id, if(id < 20000, ${noise}, '') from range(0, 400000, 1, 20)`;
    let next = 0n;
    for await (const [id] of session.rows(sql)) assert(id === next++);
    assertEquals(next, 400_000n);
    assertEquals((await cell("repeat('ab', 5000000)") as string).length, 10_000_000);
  });

  await t.step("failures carry Spark's error class, and the session lives on", async () => {
    const error = await assertRejects(() => cell("* from nowhere"), JobError, "nowhere");
    assertEquals([error.code, error.data], ["TABLE_OR_VIEW_NOT_FOUND", { sqlState: "42P01" }]);
    const late = session.rows("select assert_true(id < 9000) from range(10000)");
    await assertRejects(() => Array.fromAsync(late), JobError, "is not true");
    await assertRejects(() => session.python("1 / 0"), JobError, "ZeroDivisionError");
    await assertRejects(() => session.scala('val n: Int = ""'), JobError, "required: Int");
  });

  await t.step("a second client and the CLI attach, and see the same views", async () => {
    await session.python("spark.range(3).createOrReplaceTempView('shared')");
    await using other = await LivySession.connect(session.address, session.credentials());
    assertEquals((await other.sql("select sum(id) from shared")).rows, [[3n]]);
    const { clientId, secret } = session.credentials();
    const address = `127.0.0.1:${(session.address as { port: number }).port}`;
    const args = ["sql", "--connect", address, "--client-id", clientId, "select * from shared"];
    const env = { _SPARK_AUTH_SECRET: secret };
    assertEquals(await check(Deno.execPath(), [...CLI, ...args], { env }), "id\n0\n1\n2\n");
  });

  await t.step("a warm statement returns within 10 ms of its end", async () => {
    const delays = await warmDelaysMs(session, 50);
    console.log(`delay in ms: median ${delays[25]}, 90% ${delays[44]}, most ${delays[49]}`);
    assertLess(delays[25], 10);
  });

  await t.step("output over the message limit fails, and does not hang", async () => {
    const flood = () => session.scala('println("x" * 53000000)', { timeoutMs: 60_000 });
    await assertRejects(flood, ConnectionError, "rpc.max.size");
  });
}

async function onStandalone(t: Deno.TestContext) {
  await using dir = await tempDir();
  const home = await installSpark(SPARK_3);
  const security = "spark.authenticate true\nspark.authenticate.secret hunter22\n" +
    "spark.network.crypto.enabled true\n";
  await Deno.writeTextFile(`${dir.path}/daemon.conf`, security);
  const daemon = (name: string, ...args: string[]) =>
    new Child(`${home}/bin/spark-class`, [
      ...[`org.apache.spark.deploy.${name}`, "--host", "127.0.0.1"],
      ...["--properties-file", `${dir.path}/daemon.conf`, ...args],
    ], { env: { SPARK_HOME: home, SPARK_SCALA_VERSION: "2.12" } });
  const master = "spark://127.0.0.1:7077";
  await using _master = daemon("master.Master");
  await using _worker = daemon("worker.Worker", "--cores", "2", "--work-dir", dir.path, master);
  await Deno.writeTextFile(
    `${dir.path}/hive-site.xml`,
    `<configuration><property><name>javax.jdo.option.ConnectionURL</name>
    <value>jdbc:derby:${dir.path}/metastore;create=true</value></property></configuration>`,
  );
  const defaults = `${security}spark.sql.shuffle.partitions 7\n` +
    `spark.driver.extraJavaOptions -Dderby.system.home=${dir.path}`;
  await using session = await start(dir.path, master, defaults);

  await t.step("a setting of spark-defaults.conf reaches the driver", async () => {
    assertEquals((await session.sql("set spark.sql.shuffle.partitions")).rows[0][1], "7");
    assertEquals((await session.scala("print(sc.master)")).text, master);
  });

  await t.step("an aggregation with a shuffle, collected and paged", async () => {
    const sql = (n: number) => `select id % ${n} k, sum(id) from range(9000) group by k order by k`;
    assertEquals((await session.sql(sql(2))).rows, [[0n, 20245500n], [1n, 20250000n]]);
    const rows = await Array.fromAsync(session.rows(sql(4500)));
    assertEquals([rows.length, rows[4499]], [4500, [4499n, 13498n]]);
  });

  await t.step("a PySpark job", async () => {
    const code = "n = sc.range(100, numSlices=4).map(lambda x: x * x).sum()\n%json n";
    assertEquals((await session.python(code)).data["application/json"], 328350);
  });

  await t.step("progress, and cancelling SQL and PySpark", async () => {
    await assertCancels(session, "sql", ENDLESS);
    const code = "import time\nsc.range(900, numSlices=900).foreach(lambda x: time.sleep(0.5))";
    await assertCancels(session, "python", code);
  });

  await t.step("hive-site.xml selects the metastore", async () => {
    await session.sql("create table t stored as textfile as select 5 n");
    assertEquals((await session.sql("select * from t")).rows, [[5]]);
    assert(await exists(`${dir.path}/metastore`));
  });
}

async function badLaunches() {
  await using dir = await tempDir();
  const sparkHome = await installSpark(SPARK_4);
  await assertRejects(() => LivySession.start({ sparkHome }), ConfigError, "Scala 2.12");
  const early = await assertRejects(() => start(dir.path, "nowhere"), ConnectionError);
  assertMatch(early.message, /Master must either be/);
  const late = () => start(dir.path, "local", "spark.extraListeners no.Such");
  assertMatch((await assertRejects(late, ConnectionError)).message, /no\.Such/);
}

const TESTS = {
  "Livy on local[2]": onLocal,
  "Livy on a standalone cluster with authentication and encryption": onStandalone,
  "Livy launches that fail say why": badLaunches,
};

if (Deno.networkInterfaces().every(({ name }) => name === "lo") && Deno.env.has("LIVY_ISOLATED")) {
  for (const [name, fn] of Object.entries(TESTS)) Deno.test(name, fn);
} else {
  const canIsolate = !Deno.env.has("LIVY_ISOLATED") &&
    await succeeds("unshare", [...ISOLATE, "true"]);
  const livyHome = canIsolate && (Deno.env.get("LIVY_HOME") || await releasedJars());
  const lack = canIsolate ? "LIVY_HOME is not set and Maven gave no jars" : "no network namespace";
  for (const name of Object.keys(TESTS)) {
    Deno.test(livyHome ? name : `${name} (not run: ${lack})`, { ignore: !livyHome }, async () => {
      for (const version of [SPARK_3, SPARK_4]) await installSpark(version);
      const test = [
        "test",
        "-A",
        "--no-check",
        "--config",
        pathOf("tests/interop/deno.json"),
        "--filter",
        name,
      ];
      const args = [...ISOLATE, Deno.execPath(), ...test, import.meta.filename!];
      const env = { LIVY_ISOLATED: "1", LIVY_HOME: `${livyHome}` };
      console.log(await check("unshare", args, { env }));
    });
  }
}

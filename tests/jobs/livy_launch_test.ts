import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { ConfigError } from "../../conf/config_provider.ts";
import { LivySession } from "../../jobs/livy/livy_session.ts";
import { exists, LIVY_JARS } from "../../jobs/livy/locations.ts";
import { ConnectionError } from "../../transport/errors.ts";
import { tempDir, test } from "../helpers.ts";
import { pathOf } from "../process.ts";

const FAKE = `exec "${Deno.execPath()}" run -A "${pathOf("tests/jobs/livy_fake.ts")}" "$@"`;

async function fakeSpark(script = FAKE, core = "spark-core_2.12-3.5.10.jar") {
  const dir = await tempDir();
  const write = (path: string, text = "") =>
    Deno.writeTextFileSync(`${dir.path}/${path}`, text, { mode: 0o755 });
  for (const folder of ["bin", "conf", "jars"]) Deno.mkdirSync(`${dir.path}/${folder}`);
  write("bin/spark-submit", `#!/bin/sh\n${script}\n`);
  write(`jars/${core}`);
  for (const jar of LIVY_JARS) write(`${jar}-0.9.0.jar`);
  const env = { SPARK_CONF_DIR: "", DEPLOY_MODE: "" };
  const start = (options = {}) =>
    LivySession.start({ sparkHome: dir.path, livyHome: dir.path, env, ...options });
  return { ...dir, write, start };
}

function isRunning(pid: number): boolean {
  try {
    Deno.kill(pid, "SIGCONT");
    return true;
  } catch {
    return false;
  }
}

test.process("start merges the settings into a private file, and leaves nothing", async () => {
  await using spark = await fakeSpark();
  spark.write("conf/hive-site.xml");
  spark.write(
    "conf/spark-defaults.conf",
    "spark.a 1\nspark.b 1\nspark.master yarn\nspark.jars x.jar\nspark.network.crypto.enabled true",
  );
  const awkward = "é😀 \\u0041\nspark.c=2 #";
  await using session = await spark.start({
    master: "local[2]",
    conf: { "spark.b": awkward, "spark.authenticate": true, "livy.rsc.retained-statements": 5 },
    submitArgs: ["--queue", "etl", "--conf", "spark.db.password=hunter22"],
  });
  const { settings, args, pid, mode } = JSON.parse((await session.scala("launch")).text);
  const expected = {
    "spark.a": "1",
    "spark.b": awkward,
    "spark.c": undefined,
    "spark.master": "local[2]",
    "spark.network.crypto.enabled": "true",
    "spark.db.password": "hunter22",
    "spark.sql.catalogImplementation": "hive",
    "spark.__livy__.livy.rsc.retained-statements": "5",
  };
  for (const [key, value] of Object.entries(expected)) assertEquals(settings[key], value, key);
  assertMatch(settings["spark.jars"], /livy-api.*livy-repl.*,x\.jar$/);
  assertEquals(args.slice(4), ["--queue", "etl", "spark-internal"]);
  assertEquals([mode & 0o777, await exists(args[1]), isRunning(pid)], [0o600, false, true]);
  await session.close();
  assert(!isRunning(pid));
});

test.process("a failed launch shows the end of the log, without secrets", async () => {
  await using spark = await fakeSpark("seq 500; grep auth.secret $2 >&2; exit 3");
  const { message } = await assertRejects(() => spark.start(), ConnectionError, "exited with 3");
  assertMatch(message, /log:\n472\n[^]*\n500\n\S+secret=\*\*\*$/);
});

test.process("so does a driver that fails after calling back, or dies later", async () => {
  await using spark = await fakeSpark();
  const failing = () => spark.start({ conf: { "spark.fake.state": "error" } });
  assertMatch((await assertRejects(failing, ConnectionError)).message, /with 1[^]*secret \*\*\*/);
  await using session = await spark.start();
  await assertRejects(() => session.scala("die"), ConnectionError, "exited with 52");
});

test.process("aborting a launch ends its process first", async () => {
  await using spark = await fakeSpark("echo $$; exec sleep 60");
  const stop = new AbortController();
  let pid = 0;
  const onLog = (line: string) => (pid = Number(line), stop.abort(new Error("enough")));
  await assertRejects(() => spark.start({ signal: stop.signal, onLog }), Error, "enough");
  assert(pid > 0 && !isRunning(pid));
});

test.process("what cannot work is refused before anything starts", async () => {
  await using spark = await fakeSpark("exit 9");
  await using four = await fakeSpark("exit 9", "spark-core_2.13-4.0.1.jar");
  await assertRejects(() => four.start(), ConfigError, "only for Scala 2.12");
  const refusals: [object, string][] = [
    [{ conf: { "spark.submit.deployMode": "cluster" } }, "cluster mode"],
    [{ submitArgs: ["--deploy-mode=cluster"] }, "cluster mode"],
    [{ livyHome: `${spark.path}/bin` }, "no livy-api"],
    [{ sparkHome: `${spark.path}/bin` }, "no bin/spark-submit"],
    [{ conf: { "livy.rsc.server.connect.timeout": "soon" } }, "soon"],
  ];
  for (const [options, text] of refusals) {
    await assertRejects(() => spark.start(options), ConfigError, text);
  }
});

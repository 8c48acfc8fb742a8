import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { JobError, SparkClient } from "../../mod.ts";
import { tempDir, test, until } from "../helpers.ts";
import { check, Child, pathOf, run } from "../process.ts";
import { exists, FIXTURES, isAlive, type Jobs } from "./helpers.ts";

const MOD = JSON.stringify(new URL("../../mod.ts", import.meta.url));

async function spinning(path: string) {
  await until(async () => await exists(path) && Deno.readTextFileSync(path) !== "");
  return Deno.readTextFileSync(path).split(" ").map(Number);
}

async function allGone(pids: number[]) {
  for (const pid of pids) await until(async () => !await isAlive(pid));
}

test.process("a started driver shows no secret, and stop() leaves no process", async () => {
  await using dir = await tempDir();
  const conf = { "spark.flintwire.job.cancelGrace": "10ms" };
  const spark = await SparkClient.start<Jobs>({ jobs: FIXTURES, conf });
  const handle = spark.submit("spin", `${dir.path}/pids`);
  const pids = await spinning(`${dir.path}/pids`);
  const listing = await check("ps", ["-ww", "-o", "args=", "-p", pids.join(",")]);
  assertMatch(listing, /driver_main[^]*executor_main|executor_main[^]*driver_main/);
  assertEquals(/[0-9a-f]{32}/.test(listing), false);
  await spark.stop();
  assertEquals(await Promise.all(pids.map(isAlive)), [false, false]);
  assertEquals(handle.state, "FAILED");
});

test.process("a client's death leaves no process", async () => {
  await using dir = await tempDir();
  await using client = new Child(Deno.execPath(), [
    "eval",
    `const spark = await (await import(${MOD})).SparkClient.start({ jobs: "${FIXTURES}" });
    await spark.run("spin", Deno.args[0]);`,
    `${dir.path}/pids`,
  ]);
  const pids = await spinning(`${dir.path}/pids`);
  client.process.kill("SIGKILL");
  await allGone(pids);
});

test.process("a driver's death fails every open handle, and leaves no executor", async () => {
  await using dir = await tempDir();
  await using spark = await SparkClient.start<Jobs>({ jobs: FIXTURES, executors: 1 });
  const handles = [spark.submit("spin", `${dir.path}/pids`), spark.submit("echo", 1)];
  const pids = await spinning(`${dir.path}/pids`);
  Deno.kill(pids[1], "SIGKILL");
  for (const handle of [...handles, spark.submit("echo", 2)]) {
    assertEquals((await assertRejects(() => handle.result, JobError)).code, "disconnected");
  }
  await allGone(pids);
});

test.process("a job that a stalled driver did not take in time never runs", async () => {
  await using dir = await tempDir();
  const conf = { "hive.spark.job.monitor.timeout": "50ms" };
  await using spark = await SparkClient.start<Jobs>({ jobs: FIXTURES, executors: 1, conf });
  const { driver } = await spark.run("pids");
  Deno.kill(driver, "SIGSTOP");
  const late = spark.submit("touch", `${dir.path}/ran`).result;
  await assertRejects(() => late.finally(() => Deno.kill(driver, "SIGCONT")), JobError, "not take");
  await spark.run("echo", 1);
  await spark.run("echo", 2);
  assertEquals(await exists(`${dir.path}/ran`), false);
});

test.process("a module that does not load fails the start, with its own error", async () => {
  await using dir = await tempDir();
  await Deno.writeTextFile(`${dir.path}/jobs.ts`, "export const a = ;");
  await assertRejects(
    () => SparkClient.start({ jobs: `${dir.path}/jobs.ts` }),
    JobError,
    "jobs.ts",
  );
});

test.process("jobs have the user's import map, and no permission that the caller lacks", async () => {
  await using dir = await tempDir();
  await Deno.mkdir(`${dir.path}/out`);
  const files = {
    "deno.json": `{ "imports": { "greeting": "./greeting.ts" } }`,
    "greeting.ts": `export default "hello";`,
    "jobs.ts": `import greeting from "greeting";
      const has = (name, path) => Deno.permissions.querySync({ name, path }).state === "granted";
      export const probe = () => [greeting, has("sys"), has("env"), has("read"), has("net"),
        has("run"), has("write"), has("write", "out")];`,
    "main.ts": `import { SparkClient } from ${MOD};
      const start = (write) => SparkClient.start({ jobs: "jobs.ts", permissions: { write } });
      await using spark = await start(["out"]);
      console.log(JSON.stringify([await spark.run("probe"), await start(true).catch(String)]));`,
  };
  for (const [name, text] of Object.entries(files)) {
    Deno.writeTextFileSync(`${dir.path}/${name}`, text);
  }
  const flags = [
    "--allow-sys",
    "--allow-env",
    "--deny-env=HOME",
    "--allow-read=.",
    "--allow-write=out",
  ];
  const needs = ["--allow-net=127.0.0.1", `--allow-run=${Deno.execPath()}`];
  const options = { cwd: dir.path, clearEnv: true };
  const [held, refusal] = JSON.parse(
    await check(Deno.execPath(), ["run", ...flags, ...needs, "main.ts"], options),
  );
  assertEquals(held, ["hello", true, false, false, false, false, false, true]);
  assertMatch(refusal, /Cannot give jobs --allow-write/);
});

test.process("a job that runs out of memory fails alone", async () => {
  // In a process of its own, to keep V8's report out of the test's output.
  const { stdout } = await run(Deno.execPath(), [
    "eval",
    `const { SparkClient } = await import(${MOD});
    const conf = { "spark.executor.memory": "64m" };
    await using spark = await SparkClient.start({ jobs: "${FIXTURES}", conf });
    console.log(await spark.run("hog").catch(String), await spark.run("echo", "alive"));`,
  ], { cwd: pathOf("") });
  assert(/lack of memory alive\n$/.test(stdout), stdout);
});

test.process("what a cancelled job has started is killed with it", async () => {
  await using dir = await tempDir();
  const conf = { "spark.flintwire.job.cancelGrace": "10ms" };
  await using spark = await SparkClient.start<Jobs>({ jobs: FIXTURES, conf });
  const handle = spark.submit("startSleeper", `${dir.path}/pid`);
  const pids = await spinning(`${dir.path}/pid`);
  handle.cancel();
  await allGone(pids);
  assertEquals(
    (await assertRejects(() => spark.run("claim", "timeout"), JobError)).code,
    "job_timeout",
  );
});

test.process("an executor that finds the module changed says so, and does not run it", async () => {
  await using dir = await tempDir();
  const jobs = `${dir.path}/jobs.ts`;
  const write = (n: number) =>
    Deno.writeTextFile(
      jobs,
      `export const n = () => ${n}, all = (_, job) => job.map("n", [0, 0]);`,
    );
  await write(1);
  await using spark = await SparkClient.start({ jobs, executors: 2 });
  await write(2);
  await assertRejects(() => spark.run("all"), JobError, "has changed");
});

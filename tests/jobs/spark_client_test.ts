import {
  assert,
  assertEquals,
  assertMatch,
  assertRejects,
  assertStringIncludes,
} from "@std/assert";
import { AuthenticationError, ConnectionError, JobError, SparkClient } from "../../mod.ts";
import { sleep, tempDir, test, until } from "../helpers.ts";
import { attached, exists } from "./helpers.ts";

const QUICK_KILL = { "spark.flintwire.job.cancelGrace": "50ms" };

test.process("a job passes through its states, and its values keep their types", async () => {
  await using link = await attached();
  const { spark } = link;
  const value = { a: [1n, undefined, new Date(5)], b: new Map([[new Set([1]), Uint8Array.of(1)]]) };
  const handle = spark.submit("echo", value);
  assertEquals(handle.state, "SENT");
  assertEquals(await Array.fromAsync(handle.states()), ["SENT", "QUEUED", "STARTED", "SUCCEEDED"]);
  assertEquals(await handle.result, value);

  const sum: number = await spark.run("add", [1, 2]);
  assertEquals([sum, await spark.getExecutorCount(), await spark.getDefaultParallelism()], [
    3,
    2,
    2,
  ]);
  // @ts-expect-error: the input is typed from the module
  assertEquals(await spark.run("add", ["a", "b"]), "ab");
  // @ts-expect-error: and so is the name
  await assertRejects(() => spark.run("notAJob"), JobError, 'no job named "notAJob"');
});

test.process("map runs tasks on the pool, with progress, metrics and counters", async () => {
  await using link = await attached();
  const handle = link.spark.submit("squareTwice", [1, 2, 3]);
  const last = (await Array.fromAsync(handle.progress())).at(-1);
  assertEquals(last, { state: "SUCCEEDED", completedTasks: 6, totalTasks: 6 });
  assertEquals(await handle.result, [1, 16, 81]);
  assertEquals([...handle.counters], [["tasks", "input", 20n], ["job", "runs", 1n]]);

  const { metrics, sparkJobIds: [sparkJobId, stageId] } = handle;
  const sums = [{}, { sparkJobId }, { stageId }, { taskId: metrics.tasks[0].taskId }];
  assertEquals(sums.map((where) => metrics.sum(where).resultSize), [6n, 3n, 3n, 1n]);
  assertEquals(new Set(await link.spark.run("mapOf", ["pidAfter", [20, 20]])).size, 2);
  assertEquals(await link.spark.run("mapOf", ["echo", []]), []);
});

test.process("a pool full of jobs that all call map does not deadlock", async () => {
  await using link = await attached();
  const results = Array.from({ length: 8 }, (_, n) => link.spark.submit("squareTwice", [n]).result);
  assertEquals(await Promise.all(results), Array.from({ length: 8 }, (_, n) => [n ** 4]));
  const many = Array.from({ length: 1200 }, (_, n) => n);
  assertEquals(await link.spark.run("mapOf", ["echo", many]), many);
});

test.process("a job's error reaches its submitter whole", async () => {
  await using link = await attached();
  const { spark } = link;
  for (
    const result of [
      () => spark.submit("fail", "as asked").result,
      () => spark.run("fail", "as asked"),
    ]
  ) {
    const { message, code, data, remoteStack } = await assertRejects(result, JobError);
    assertEquals([message, code, data], ["RpcError: as asked", "asked", [1]]);
    assertMatch(remoteStack!, /fixtures\.ts:\d+[^]*Caused by: TypeError: deeper/);
  }
  await assertRejects(() => spark.run("squareTwice", [1, -1]), JobError, "partition 1 is negative");
  await assertRejects(() => spark.run("mapOf", ["nothing", [1]]), JobError, "no job named");
  spark.submit("fail", "nobody awaits this");
});

test.process("what cannot be sent fails its handle promptly, with the reason", async () => {
  await using link = await attached({ conf: { "hive.spark.client.rpc.max.size": 100_000 } });
  const { spark } = link;
  const cases = [
    [spark.submit("echo", { f: [() => 1] }), /input\.f\[0\]: it is a function/],
    [spark.submit("echo", new Uint8Array(200_000)), /200\d{3} bytes.* 100000/],
    [spark.submit("unsendable"), /result\.rows\[0\]: it is an instance of URL/],
    [spark.submit("zeros", 200_000), /200\d{3} bytes.* 100000/],
    [spark.submit("mapOf", ["zeros", [200_000]]), /200\d{3} bytes.* 100000/],
  ] as const;
  for (const [handle, reason] of cases) {
    assertMatch((await assertRejects(() => handle.result, JobError)).message, reason);
    assertEquals(handle.state, "FAILED");
  }
  assertEquals((await spark.run("zeros", 99_000)).length, 99_000);
});

test.process("a job is cancelled at submission, in the queue, as it runs, but not after", async () => {
  await using dir = await tempDir();
  await using link = await attached({ executors: 1 });
  const { spark } = link;
  const sameTick = spark.submit("touch", `${dir.path}/same-tick`);
  assert(sameTick.cancel());
  const running = spark.submit("gate", `${dir.path}/gate`);
  const queued = spark.submit("touch", `${dir.path}/queued`);
  await until(() => running.state === "STARTED" && queued.state === "QUEUED");
  await spark.cancel(queued.id);
  running.cancel();
  const finished = spark.submit("echo", 1);
  await finished.result;
  assertEquals([finished.cancel(), finished.state], [false, "SUCCEEDED"]);

  assertEquals(await Array.fromAsync(sameTick.states()), ["SENT", "CANCELLED"]);
  assertEquals(await Array.fromAsync(queued.states()), ["SENT", "QUEUED", "CANCELLED"]);
  assertEquals((await assertRejects(() => running.result, JobError)).code, "cancelled");
  const files = [...Deno.readDirSync(dir.path)].map(({ name }) => name);
  assertEquals(files.sort(), ["gate.aborted", "gate.waiting"]);
  assertEquals(link.errors, []);
});

test.process("a cancelled busy loop is killed, and the pool recovers", async () => {
  await using link = await attached({ conf: QUICK_KILL });
  const handle = link.spark.submit("mapOf", ["spin", [undefined, undefined, undefined]]);
  for await (const { totalTasks } of handle.progress()) if (totalTasks > 0) break;
  await sleep(50);
  handle.cancel();
  await assertRejects(() => link.spark.run("spin", undefined, { timeoutMs: 150 }), DOMException);
  await until(async () => new Set(await link.spark.run("mapOf", ["pidAfter", [5, 5]])).size === 2);
});

test.process("a job that crashes fails alone", async () => {
  await using dir = await tempDir();
  await using link = await attached();
  const bystander = link.spark.submit("gate", `${dir.path}/gate`);
  await assertRejects(() => link.spark.submit("exit").result, JobError, "exited with code 3");
  await assertRejects(() => link.spark.submit("throwLater").result, JobError, "stray");
  await Deno.writeTextFile(`${dir.path}/gate`, "");
  await bystander.result;
  assertEquals(await link.spark.run("echo", 1), 1);
});

test.process("a job that times out in the queue never runs", async () => {
  await using dir = await tempDir();
  await using link = await attached({ executors: 1 });
  const blocker = link.spark.submit("gate", `${dir.path}/gate`);
  const hasty = link.spark.submit("touch", `${dir.path}/ran`, { queueTimeoutMs: 10 });
  await assertRejects(() => hasty.result, JobError, "No executor was free within 10 ms");
  blocker.cancel();
  await link.spark.run("echo", 1);
  assertEquals(await exists(`${dir.path}/ran`), false);
});

test.process("jobs outlive their client, and only those who hold the id hear of them", async () => {
  await using dir = await tempDir();
  await using link = await attached({ conf: { "spark.flintwire.job.retainCount": 2 } });
  const leaving = await link.connect();
  const left = leaving.submit("gate", `${dir.path}/gate`);
  const finished = leaving.submit("squareTwice", [3]);
  await leaving.close();
  assertEquals((await assertRejects(() => left.result, JobError)).code, "disconnected");
  await assertRejects(() => leaving.run("echo", 1), ConnectionError);

  await using _uninvolved = await link.connect();
  const again = link.spark.job(left.id);
  await until(() => again.state === "STARTED");
  await Deno.writeTextFile(`${dir.path}/gate`, "");
  await again.result;
  const late = link.spark.job<"squareTwice">(finished.id);
  assertEquals([await late.result, late.metrics.tasks.length], [[81], 2]);

  await Promise.all([1, 2].map((n) => link.spark.submit("echo", n).result));
  assertEquals(
    (await assertRejects(() => link.spark.job(left.id).result, JobError)).code,
    "not_found",
  );
  assertEquals(link.errors, []);
});

test.process("addJar and addFile take only from the folders that the driver allows", async () => {
  await using dir = await tempDir();
  const allowed = `${dir.path}/al,lo%wed`;
  await Deno.mkdir(allowed);
  await Deno.writeTextFile(`${allowed}/more.ts`, "export const more = () => 'more';");
  await Deno.writeTextFile(`${allowed}/clash.ts`, "export const echo = () => 'clash';");
  await Deno.writeTextFile(`${allowed}/broken.ts`, "throw new Error('broken module');");
  await Deno.writeTextFile(`${allowed}/data.txt`, "data");
  await Deno.writeTextFile(`${dir.path}/outside.ts`, "export const outside = () => 1;");
  await Deno.symlink(`${dir.path}/outside.ts`, `${allowed}/link.ts`);
  await using link = await attached({ allowPaths: [allowed] });
  const spark = link.spark as unknown as SparkClient;

  await spark.addJar(`${allowed}/more.ts`);
  await spark.addFile(`${allowed}/data.txt`);
  await assertRejects(() => spark.addJar(`${allowed}/clash.ts`), JobError, "already a job named");
  await assertRejects(() => spark.addJar(`${allowed}/broken.ts`), JobError, "broken module");
  for (const path of [`${allowed}/../outside.ts`, `${allowed}/link.ts`, "data:text/javascript,1"]) {
    await assertRejects(() => spark.addJar(path), JobError, "that the driver allows");
    await assertRejects(() => spark.addFile(path), JobError, "that the driver allows");
  }
  assertEquals([await spark.run("more"), await spark.run("readAdded", "data.txt")], [
    "more",
    "data",
  ]);
});

test.process("a driver wants its secret, and stops for all when a client says so", async () => {
  await using link = await attached({ secret: "open sésame", conf: QUICK_KILL });
  const { message } = await assertRejects(
    () => SparkClient.connect(link.driver),
    AuthenticationError,
  );
  assertStringIncludes(message, "secret");
  const handle = link.spark.submit("spin");
  await until(() => handle.state === "STARTED");
  await (await link.connect()).stop();
  await link.driver.closed;
  assertEquals((await assertRejects(() => handle.result, JobError)).code, "stopped");
});

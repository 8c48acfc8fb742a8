import { assert, assertEquals, assertLess, assertRejects } from "@std/assert";
import { ConfigError } from "../../conf/config_provider.ts";
import { JobError } from "../../jobs/job_error.ts";
import { LivySession } from "../../jobs/livy/livy_session.ts";
import { memoryPair } from "../../transport/carriers/memory.ts";
import { AuthenticationError, ConnectionError } from "../../transport/errors.ts";
import { sleep, test, until } from "../helpers.ts";
import { FakeDriver, printed, resultText } from "./livy_fake.ts";

const attach = ({ port, credentials }: FakeDriver, more = {}) =>
  LivySession.connect({ port }, { ...credentials, ...more });

const IDS = resultText([["id", "bigint", "long"]], [["1"], ["22"], ["333"]]);

test.net("sql decodes each type exactly, however the pages break", async () => {
  await using driver = new FakeDriver();
  await using session = await attach(driver);
  const struct = (...names: string[]) => ({
    type: "struct",
    fields: names.map((name) => ({ name, type: "long" })),
  });
  const valueType = { type: "array", elementType: "binary" };
  const text = resultText([
    ["a", "bigint", "long"],
    ["a", "double", "double"],
    ["m", "map", { type: "map", keyType: "long", valueType }],
    ["s", "struct", struct("__proto__", "y")],
    ["t", "struct", struct("x", "x")],
  ], [
    ["9007199254740993", "-Infinity", [["1"], [["AP8=", null]]], ["1", null], ["1", "2"]],
    [null, "NaN", null, null, null],
  ]);
  const pages = text.match(/[^]{1,97}/g)!.map((slice) => `+${slice}`);
  driver.results.set("q", [...pages, "."]);
  const { schema, rows } = await session.sql("q");
  assertEquals(schema[1], { name: "a", type: "double", nullable: true });
  assertEquals(rows[0].slice(0, 2), [9007199254740993n, -Infinity]);
  assertEquals([...rows[0][2] as Map<unknown, unknown>], [[1n, [Uint8Array.of(0, 255), null]]]);
  assertEquals(Object.entries(rows[0][3]!), [["__proto__", 1n], ["y", null]]);
  assertEquals([rows[0][4], rows[1]], [[1n, 2n], [null, NaN, null, null, null]]);
});

test.net("SQL and parameters travel as data, in literals that a class file can hold", async () => {
  await using driver = new FakeDriver();
  await using session = await attach(driver);
  const sql = `"""); sys.exit(1) // \\u0022 \${é}\n${"x".repeat(100_000)}`;
  driver.results.set(sql, [`.${IDS}`]);
  await session.sql(sql, { params: [1, 2 ** 40, 0.5, -0, 1n << 63n, '"', null, new Date(7)] });
  const { code, request } = driver.statements[1];
  assertEquals(request!.sql, sql);
  assert(code.split('"').every((literal) => literal.length < 65_536));
  assertEquals((request!.params as string[][]).map((pair) => pair.join(" ")), [
    ...["int 1", "long 1099511627776", "double 0.5", "double -0"],
    ...["decimal 9223372036854775808", 'string "', "null ", "timestamp 7"],
  ]);
  for (const value of [undefined, {}, new Date(NaN), "\ud800"]) {
    await assertRejects(() => session.sql("q", { params: { v: value as never } }), TypeError, ":v");
  }
  assertEquals(driver.statements.length, 2);
});

test.net("rows fetches a page only when asked, and closes a cursor that is left", async () => {
  await using driver = new FakeDriver();
  await using session = await attach(driver);
  driver.results.set("q", [`+${IDS}`, '.["4"]\n']);
  assertEquals((await Array.fromAsync(session.rows("q"))).flat(), [1n, 22n, 333n, 4n]);
  for await (const _ of session.rows("q")) break;
  await session.close();
  const steps = driver.statements.slice(1).map(({ request }) => request!.sql ?? request!.close);
  assertEquals(steps, ["q", undefined, "q", true]);
});

test.net("a failure is a JobError with Spark's details, and the session lives on", async () => {
  await using driver = new FakeDriver();
  await using session = await attach(driver);
  driver.results.set("q", [`+${IDS}`, '!["No good","trace","DIVIDE_BY_ZERO","22012"]']);
  const error = await assertRejects(() => session.sql("q"), JobError, "No good");
  assertEquals([error.code, error.data], ["DIVIDE_BY_ZERO", { sqlState: "22012" }]);
  driver.answer = () => '{"status":"error","ename":"KeyError","evalue":"k","traceback":["at 1"]}';
  const raised = await assertRejects(() => session.python("x"), JobError, "KeyError: k");
  assertEquals(raised.remoteStack, "KeyError: k\nat 1");
  driver.answer = () => '{"status":"ok","data":{"application/json":[9007199254740993,1e30]}}';
  assertEquals((await session.scala("x")).data["application/json"], [9007199254740993n, 1e30]);
  assertEquals(driver.statements.slice(-2).map(({ codeType }) => codeType), ["pyspark", "spark"]);
});

test.net("progress is reported, and Available without output is not the end", async () => {
  await using driver = new FakeDriver();
  await using session = await attach(driver);
  const seen: number[] = [];
  const output = session.python("x", { onProgress: (done) => seen.push(done) });
  await until(() => driver.statements[0]);
  driver.statements[0].progress = 0.5;
  await until(() => seen.length === 1);
  driver.finish(0, null);
  await until(() => seen.length === 2);
  driver.finish(0, printed("late"));
  assertEquals([(await output).text, seen], ["late", [0.5, 1]]);
});

test.net("polls thin out while a statement runs", async () => {
  await using driver = new FakeDriver();
  await using session = await attach(driver);
  await assertRejects(() => session.python("x", { timeoutMs: 150 }), DOMException, "150 ms");
  assertLess(driver.polls, 45);
});

test.net("an abort cancels a running statement, and a queued one is never sent", async () => {
  await using driver = new FakeDriver();
  await using session = await attach(driver);
  const [first, second] = [new AbortController(), new AbortController()];
  const running = assertRejects(() => session.scala("a", first), Error, "enough");
  const queued = assertRejects(() => session.scala("b", second), Error, "never mind");
  await until(() => driver.statements[0]);
  second.abort(new Error("never mind"));
  await queued;
  first.abort(new Error("enough"));
  await running;
  driver.answer = printed;
  assertEquals((await session.scala("c")).text, "c");
  const states = driver.statements.map(({ code, state }) => `${code} ${state}`);
  assertEquals(states, ["a Cancelled", "c Available"]);
});

test.net("closing an attached session cancels its work, and only stop ends the driver", async () => {
  await using driver = new FakeDriver();
  let isEnded = false;
  driver.ended.promise.then(() => isEnded = true);
  const session = await attach(driver);
  const running = assertRejects(() => session.scala("a"), ConnectionError, "closed");
  await until(() => driver.statements[0]);
  await Promise.all([session.close(), running]);
  assertEquals([driver.statements[0].state, isEnded, session.isActive], [
    "Cancelled",
    false,
    false,
  ]);
  await assertRejects(() => session.sql("q"), ConnectionError, "closed");
  await (await attach(driver)).stop();
  assert(isEnded);
});

test.net("a lost driver fails running and queued statements", async () => {
  await using driver = new FakeDriver();
  await using session = await attach(driver);
  const failures = ["a", "b"].map((code) =>
    assertRejects(() => session.scala(code), ConnectionError)
  );
  await until(() => driver.statements[0]);
  driver.clients[0].destroy();
  await Promise.all(failures);
});

test.net("connect waits until Spark is up, and needs the right secret", async () => {
  await using driver = new FakeDriver();
  await assertRejects(() => attach(driver, { secret: "wrong" }), AuthenticationError);
  driver.state = "starting";
  const attaching = attach(driver);
  await until(() => driver.clients[0]);
  assertEquals(await Promise.race([attaching, sleep(10)]), undefined);
  driver.announce("idle");
  await (await attaching).close();
});

test.net("with encryption asked for, only loopback is accepted", async () => {
  await using driver = new FakeDriver();
  const conf = { "spark.authenticate": true, "spark.network.crypto.enabled": true };
  await (await attach(driver, { conf })).close();
  const elsewhere = () => LivySession.connect(memoryPair()[0], { ...driver.credentials, conf });
  await assertRejects(elsewhere, ConfigError, "spark.network.crypto.enabled");
  const qop = { "livy.rsc.rpc.sasl.qop": "auth-conf" };
  await assertRejects(() => attach(driver, { conf: qop }), ConfigError, "qop");
});

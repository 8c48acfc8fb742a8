import { assertEquals, assertMatch, assertRejects } from "@std/assert";
import { RpcError, StreamManager } from "../../mod.ts";
import { bytes, contextOf, never, pattern, tempDir, test } from "../helpers.ts";
import { assertFails, cli, start } from "./helpers.ts";

test.process("--help and --version", async () => {
  assertMatch((await cli(["--help"])).stdout, /serve.*\n.*call.*\n.*get/);
  assertMatch((await cli(["get", "--help"])).stdout, /Usage: flintwire get URL[^]*--output FILE/);
  assertMatch((await cli(["--version"])).stdout, /^flintwire \d+\.\d+\.\d+\n$/);
});

test.process("serve answers call and get, and stops cleanly on a signal", async () => {
  await using dir = await tempDir();
  const data = pattern(3_000_000);
  await Deno.writeFile(`${dir.path}/a b#.bin`, data);
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    await using server = start("serve", "--files", dir.path);
    const port = await server.port();
    const url = `spark://127.0.0.1:${port}`;
    assertEquals((await cli(["call", url, "héllo"])).stdout, "héllo");
    assertEquals((await cli(["call", url], { input: data })).bytes, data);
    assertEquals((await cli(["get", url, "/files/a b#.bin"])).bytes, data);
    await cli(["get", `${url}/files/a%20b%23.bin`, "-o", signal], { cwd: dir.path });
    assertEquals(await Deno.readFile(`${dir.path}/${signal}`), data);

    await using idle = await contextOf().createClient({ port });
    await idle.sendRpc(bytes(""));
    server.process.kill(signal);
    assertEquals([(await server.process.status).code, await server.stderr], [0, ""]);
  }
});

test.process("a bad command line or setting is one line and exit code 2", async () => {
  await Promise.all([
    assertFails([], 2, /command is missing/),
    assertFails(["constructor"], 2, /no command constructor/),
    assertFails(["serve", "--prot", "1"], 2, /no option --prot/),
    assertFails(["serve", "--port", "http"], 2, /--port http/),
    assertFails(["serve", "--files", "/no/such/folder"], 2, /--files/),
    assertFails(["serve", "--host", "0.0.0.0"], 2, /--allow-anonymous/),
    assertFails(["serve", "--conf", "spark.network.timeout=soon"], 2, /network.timeout to "soon"/),
    assertFails(["serve", "--conf", "spark.authenticate.secret=hunter2"], 2, /authenticate.secret/),
    assertFails(["serve", "--conf", "spark.authenticate=true"], 2, /_SPARK_AUTH_SECRET/),
    assertFails(["call"], 2, /ADDRESS is missing/),
    assertFails(["call", "nowhere", "a"], 2, /spark:\/\/HOST:PORT/),
    assertFails(["get", "spark://127.0.0.1:1"], 2, /name one stream/),
  ]);
});

test.process("spark-defaults.conf is found where Spark finds it, under --conf", async () => {
  await using dir = await tempDir();
  await Deno.mkdir(`${dir.path}/conf`);
  const file = `${dir.path}/conf/spark-defaults.conf`;
  await Deno.writeTextFile(file, "\uFEFFspark.network.timeout\tsoon\r\n");
  await assertFails(["serve"], 2, /soon/, { env: { SPARK_HOME: dir.path } });
  await assertFails(["serve"], 2, /soon/, { env: { SPARK_CONF_DIR: `${dir.path}/conf` } });
  const overridden = ["--properties-file", file, "--conf", "spark.network.timeout=later"];
  await assertFails(["serve", ...overridden], 2, /later/);
});

test.process("a failure is one line and exit code 1, and spoils no file", async () => {
  await using dir = await tempDir();
  const kept = `${dir.path}/kept`;
  await Deno.writeTextFile(kept, "precious");
  const streamManager = new StreamManager();
  const stream = () => ReadableStream.from([bytes("half")]);
  streamManager.registerStream("short", () => ({ size: 9, stream }));
  const trace = new RpcError("java.io.IOException: \x1b[2Jno\n\tat a.B.c(B.java:1)\n");
  const receive = (body: Uint8Array) => body.length > 1 ? Promise.reject(trace) : never();
  const server = await contextOf({ streamManager, receive }).createServer();
  const url = `spark://127.0.0.1:${server.port}`;

  await assertFails(["call", url, "fail"], 1, /IOException: \\x1b\[2Jno\n$/);
  await assertFails(["call", url, "a", "--timeout", "50ms"], 1, /--timeout 50ms/);
  await assertFails(["get", `${url}/missing`, "-o", kept], 1, /was not found/);
  await assertFails(["get", `${url}/short`, "-o", kept], 1, /closed/);
  await assertFails(["serve", "--port", `${server.port}`], 1, /Cannot listen/);
  await server.close({ timeoutMs: 1 });
  await assertFails(["call", url, "a"], 1, /Cannot connect/);
  assertEquals([...Deno.readDirSync(dir.path)].map(({ name }) => name), ["kept"]);
  assertEquals(await Deno.readTextFile(kept), "precious");
});

test.process("an interrupted call exits with 130", async () => {
  const called = Promise.withResolvers<void>();
  const server = await contextOf({ receive: () => (called.resolve(), never()) }).createServer();
  await using call = start("call", `127.0.0.1:${server.port}`, "a");
  await called.promise;
  call.process.kill("SIGINT");
  await assertRejects(() => call.line(), Error, "Stopped by SIGINT");
  assertEquals((await call.process.status).code, 130);
  await server.close({ timeoutMs: 1 });
});

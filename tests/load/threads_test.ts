import { assertEquals, assertMatch, assertRejects } from "@std/assert";
import { BlockTransferService, RpcEnv, RpcError } from "../../mod.ts";
import { MetricSums } from "../../transport/threads/metric_sums.ts";
import { never, tempDir, test, until } from "../helpers.ts";
import { Child, CLI, pathOf } from "../process.ts";
import { collect, writeMapOutput } from "../shuffle/helpers.ts";
import { assertFails } from "../cli/helpers.ts";
import type { thread } from "./threads_fixture.ts";

const MODULE = pathOf("tests/load/threads_fixture.ts");
const TWO = ["rpc", "shuffle"].flatMap((name) => ["-c", `spark.${name}.io.serverThreads=2`]);

const start = (flag: string, ...args: string[]) =>
  new Child(Deno.execPath(), [...CLI.toSpliced(1, 0, flag), ...args]);

function testThreads(name: string, fn: () => Promise<void>) {
  if (Deno.build.os === "linux") test.process(name, fn);
  else Deno.test.ignore(`${name} (needs Linux)`, fn);
}

async function ports(server: Child) {
  const [, port] = /^Listening on spark:\/\/127.0.0.1:(\d+) with 2 threads$/.exec(
    await server.line(),
  )!;
  return [Number(port), await server.port()];
}

async function metric(httpPort: number, name: string) {
  const page = await (await fetch(`http://127.0.0.1:${httpPort}/metrics`)).text();
  return Number(new RegExp(`^flintwire_${name} (\\d+)$`, "m").exec(page)?.[1]);
}

testThreads("a module's threads share both ports, and one that ends is replaced", async () => {
  await using server = start("--unstable-net", "serve", MODULE, "--http-port", "0", ...TWO);
  const [port, httpPort] = await ports(server);
  await using open = new AsyncDisposableStack();
  let connections = 0;
  const connect = async (address = `spark://thread@127.0.0.1:${port}`) => {
    connections++;
    return await open.use(await RpcEnv.create()).setupEndpointRef<typeof thread>(address);
  };
  const threads = new Map();
  const meet = async () => {
    const remote = await connect();
    return threads.set(await remote.id(), remote).size;
  };
  await until(async () => await meet() === 2);
  const viaWebSocket = async () => await (await connect(`ws://thread@127.0.0.1:${httpPort}`)).id();
  assertEquals([await viaWebSocket(), await viaWebSocket()].sort(), [...threads.keys()].sort());
  assertEquals(await metric(httpPort, "connections"), connections);
  await assertFails(["serve", "--port", `${port}`, ...TWO], 1, /Cannot listen/);

  const [first, second] = threads.values();
  for (const [i, end] of [first.throwLater, second.exitLater].entries()) {
    await end().catch(() => {}); // The thread may end before its answer has left.
    await until(async () => await metric(httpPort, "threads_replaced_total") === i + 1);
    await until(async () => await metric(httpPort, "threads") === 2);
  }
  await until(async () => await meet() === 4);
  server.process.kill("SIGTERM");
  assertEquals((await server.process.status).code, 0);
  assertMatch(await server.stderr, /a thread: .*out of the blue[^]*a thread: .*Deno.exit\(3\)/);
});

testThreads(
  "a module has one thread unless asked, as has a server that cannot share its port",
  async () => {
    await using unasked = start("--unstable-net", "serve", MODULE);
    await using unable = start("--no-config", "serve", ...TWO);
    for (const server of [unasked, unable]) {
      assertMatch(await server.line(), / with 1 thread$/);
      server.process.kill("SIGTERM");
    }
    assertMatch(await unable.stderr, /1 thread and not 2: .*--unstable-net/);
    await assertFails(["serve", MODULE, "--files", "/no/such", ...TWO], 2, /--files/);
  },
);

testThreads("every thread of a shuffle service knows what any has acknowledged", async () => {
  await using root = await tempDir();
  const options = ["--host", "127.0.0.1", "--port", "0", "--http-port", "0", "--root", root.path];
  await using server = start("--unstable-net", "shuffle-service", ...options, ...TWO);
  const [port, httpPort] = await ports(server);
  const dirs = { localDirs: [root.path], subDirsPerLocalDir: 4 };
  await writeMapOutput(dirs, 0, [Uint8Array.of(7)]);
  await using open = new AsyncDisposableStack();
  // The chance that the kernel gives all to one thread is one in 32,768.
  const clients = Array.from(
    { length: 16 },
    () => open.use(new BlockTransferService({ appId: "a" })),
  );
  const fetch = (client: BlockTransferService, execId: string) =>
    collect(client.fetchBlocks({ port }, execId, [{ id: "shuffle_0_0_0", size: 1 }]));

  for (const [i, registrar] of clients.slice(0, 4).entries()) {
    await registrar.registerExecutor({ port }, `${i}`, dirs);
    for (const blocks of await Promise.all(clients.map((client) => fetch(client, `${i}`)))) {
      assertEquals(blocks, [["shuffle_0_0_0", Uint8Array.of(7)]]);
    }
  }
  assertEquals(await metric(httpPort, "shuffle_blocks_total"), 64);
  assertEquals(await metric(httpPort, "shuffle_executors"), 4);
  const outside = { ...dirs, localDirs: ["/"] };
  const refusal = () => clients[0].registerExecutor({ port }, "9", outside);
  assertEquals((await assertRejects(refusal, RpcError, "within its roots")).code, "forbidden");

  await clients[0].removeBlocks({ port }, "3", ["shuffle_0_0_0.data"]);
  await Promise.all(clients.map((client) => assertRejects(() => fetch(client, "3"), RpcError)));
});

test("summed metrics outlast a thread that is stuck, and counters one that has gone", async () => {
  const figures = (n: number) => [["a_total", "", n], ["b", "", n]] as const;
  const [steady, fickle] = [1, 10].map((n) => ({ metrics: () => Promise.resolve(figures(n)) }));
  const [sums, threads] = [new MetricSums(), new Set([steady, fickle])];
  const values = async () => (await sums.of(threads)).map(([, , value]) => value);
  assertEquals(await values(), [11, 11]);
  fickle.metrics = never;
  assertEquals(await values(), [11, 11]);
  threads.delete(fickle);
  assertEquals(await values(), [11, 1]);
});

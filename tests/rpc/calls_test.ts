// deno-lint-ignore-file no-explicit-any

import { assert, assertEquals, assertMatch, assertRejects, assertThrows } from "@std/assert";
import { ask, callContext, ConnectionError, memoryPair, RpcConf, RpcEnv } from "../../mod.ts";
import { RpcError, send, type StandardSchema, withOptions } from "../../mod.ts";
import { contextOf, never, sleep, test, until } from "../helpers.ts";
import { aborted, served } from "./helpers.ts";

test("a reference has its endpoint's types, and values keep theirs", async () => {
  await using link = await served({
    add: (a: number, b: number) => a + b,
    echo: <T>(value: T) => Promise.resolve(value),
    version: 1,
  });
  const sum: number = await link.remote.add(1, 2);
  const value = { at: new Date(1), ids: new Set([1n]), raw: Uint8Array.of(1), none: undefined };
  assertEquals([sum, await link.remote.echo(value)], [3, value]);
  // @ts-expect-error: the arguments are typed
  assertEquals(await link.remote.add("a", "b"), "ab");
  // @ts-expect-error: and only methods show
  await assertRejects(() => link.remote.version(), RpcError, "no method version");
  assertEquals(
    ["then", "toJSON", Symbol.iterator].map((key) => (link.remote as any)[key]),
    Array(3).fill(undefined),
  );
});

test("arguments are taken as they are when the call is made", async () => {
  await using link = await served({ echo: (list: number[]) => list });
  const list = [1];
  const result = link.remote.echo(list);
  list.push(2);
  assertEquals(await result, [1]);
});

test("only the endpoint's own methods can be called", async () => {
  class Base extends EventTarget {
    inherited() {
      return "base";
    }
    get getter(): never {
      throw new Error("A getter ran");
    }
  }
  class Service extends Base {
    #secret = "own";
    method() {
      return this.#secret;
    }
    override toString() {
      return "overridden";
    }
  }
  await using link = await served(new Service(), { endpointOptions: { onStart() {} } });
  assertEquals([await link.remote.method(), await link.remote.inherited()], ["own", "base"]);
  const hidden = ["constructor", "__proto__", "toString", "hasOwnProperty", "__defineGetter__"];
  for (const name of [...hidden, "getter", "dispatchEvent", "onStart"]) {
    assertEquals(
      (await assertRejects(() => (link.remote as any)[name](), RpcError)).code,
      "not_found",
    );
  }
});

test("an RpcError crosses whole, and any other error stays behind", async () => {
  await using link = await served({
    refuse: () => Promise.reject(new RpcError("no", { code: "gone", data: { id: 1n } })),
    crash(): void {
      throw new Error("password");
    },
    badData: () => Promise.reject(new RpcError("password", { data: () => 1 })),
    badResult: () => ({ rows: [new URL("a:b")] }),
    echo: (value: unknown) => value,
  });
  const { remote } = link;
  const { message, code, data } = await assertRejects(() => remote.refuse(), RpcError);
  assertEquals([message, code, data, link.errors], ["no", "gone", { id: 1n }, []]);
  for (const call of [remote.crash, remote.badData]) {
    assertMatch((await assertRejects(() => call(), RpcError)).message, /^Internal error \w+$/);
  }
  assertEquals(link.errors.map(({ message }) => message), ["password", "Cannot send an RpcError"]);
  await assertRejects(() => remote.badResult(), RpcError, "result.rows[0]");
  await assertRejects(() => remote.echo({ remote }), TypeError, "args[0].remote");
  await assertRejects(
    () => link.client.peers[0].endpointRef("none").any(),
    RpcError,
    "Could not find none.",
  );
});

test("a signal, a deadline or the default one aborts the method's own signal", async () => {
  let abortedCalls = 0;
  const started = Promise.withResolvers<void>();
  await using link = await served({
    async wait() {
      const { signal } = callContext();
      started.resolve();
      await aborted(signal);
      abortedCalls++;
      signal.throwIfAborted();
    },
  }, { conf: { "spark.rpc.askTimeout": "30ms" } });
  const controller = new AbortController();
  const call = withOptions(link.remote, { signal: controller.signal, timeoutMs: 0 }).wait();
  await started.promise;
  controller.abort(new Error("enough"));
  await assertRejects(() => call, Error, "enough");
  await assertRejects(
    () => withOptions(link.remote, { timeoutMs: 5 }).wait(),
    DOMException,
    "5 ms",
  );
  await assertRejects(() => link.remote.wait(), DOMException, "30 ms");
  await until(() => abortedCalls === 3);
  assertEquals(link.errors, []);
});

test("a method learns who is calling, and calls back a process that only dials", async () => {
  await using link = await served({
    async greet() {
      const { identity, peer, metadata } = callContext();
      const name = await peer.endpointRef<{ name(): string }>("me").name();
      assertThrows(callContext, Error, "before its first await");
      return [identity, name, metadata.trace];
    },
  });
  link.client.setupEndpoint("me", { name: () => "Ada" });
  assertEquals(await withOptions(link.remote, { metadata: { trace: 7 } }).greet(), [
    "ada",
    "Ada",
    7,
  ]);
});

test("ask and send reach receiveAndReply and receive", async () => {
  const heard: unknown[] = [];
  await using link = await served({
    receive: (message: unknown) => void heard.push(message),
    receiveAndReply: (message: unknown) => [...heard, message],
  });
  await send(link.remote, { a: 1 });
  assertEquals(await ask(link.remote, "b"), [{ a: 1 }, "b"]);
});

test("the hook runs around calls on both sides, and can refuse them", async () => {
  const log: string[] = [];
  await using link = await served({ open: (n: number) => n, secret: () => log.push("ran") }, {
    async intercept(call, next) {
      if (call.side === "client") call.metadata.trace = "t1";
      else if (call.method === "secret") {
        throw new RpcError(`Not ${call.identity}`, { code: "denied" });
      }
      const result = await next();
      log.push(
        `${call.side} ${call.endpoint}.${call.method}(${call.args}) ${call.metadata.trace} ${result}`,
      );
      return result;
    },
  });
  assertEquals(await link.remote.open(4), 4);
  await assertRejects(() => link.remote.secret(), RpcError, "Not ada");
  assertEquals(log, ["server it.open(4) t1 4", "client it.open(4) t1 4"]);
});

test("arguments are checked by Standard Schema validators", async () => {
  const trimmed: StandardSchema = {
    "~standard": {
      validate: (value) =>
        Promise.resolve(
          typeof value === "string"
            ? { value: value.trim() }
            : { issues: [{ message: "not text", path: [{ key: "name" }] }] },
        ),
    },
  };
  const endpoint = { echo: (...args: unknown[]) => args };
  await using link = await served(endpoint, { endpointOptions: { validate: { echo: [trimmed] } } });
  assertEquals(await link.remote.echo(" a ", "unchecked"), ["a"]);
  const { code, data } = await assertRejects(
    () => link.remote.echo(1),
    RpcError,
    "0.name: not text",
  );
  assertEquals([code, data], ["invalid_argument", [{ message: "not text", path: [0, "name"] }]]);
  const misspelt = { validate: { ehco: [trimmed] } as any };
  assertThrows(() => link.server.setupEndpoint("b", endpoint, misspelt), TypeError, "ehco");
});

test("a serial endpoint runs one method at a time, between its hooks", async () => {
  const log: string[] = [];
  const work = (n: number) => (log.push(`${n}`), sleep(5 - n).then(() => void log.push(`/${n}`)));
  const link = await served({ work }, {
    endpointOptions: {
      serial: true,
      onStart: () => sleep(10).then(() => log.push("start")),
      onStop: () => log.push("stop"),
      onConnected: ({ identity }) => log.push(`hello ${identity}`),
      onDisconnected: (_, error) => log.push(`bye ${error}`),
    },
  });
  const calls = [1, 2, 3].map((n) => link.remote.work(n));
  await until(() => log.includes("1"));
  await Promise.all([link.server.close(), ...calls]);
  await link.client.close();
  assertEquals(log.join(), "hello ada,start,1,/1,2,/2,3,/3,bye undefined,stop");
});

test("a stopped endpoint takes no calls, and one that failed to start says so", async () => {
  await using link = await served({ a() {} }, {
    endpointOptions: { onStart: () => Promise.reject(new Error("no db")) },
  });
  await assertRejects(() => link.remote.a(), RpcError, "failed to start");
  await link.server.stopEndpoint("it");
  await assertRejects(() => link.remote.a(), RpcError, "Could not find it.");
  assertEquals(link.errors.map(({ message }) => message), ["no db"]);
});

test("pings keep a slow call alive, and find a peer that has gone silent", async () => {
  const conf = {
    "spark.flintwire.pingInterval": "60ms",
    "spark.rpc.io.connectionTimeout": "200ms",
  };
  const [near, far] = memoryPair();
  let isCut = false;
  const cuttable = new TransformStream({
    transform: (chunk, out) => void (isCut || out.enqueue(chunk)),
  });
  await using server = await RpcEnv.create();
  await using client = await RpcEnv.create({ conf });
  server.setupEndpoint("it", { slow: () => sleep(300), wait: () => aborted(callContext().signal) });
  server.accept(far);
  const carrier = { readable: near.readable.pipeThrough(cuttable), writable: near.writable };
  const remote = await client.setupEndpointRef(carrier, { name: "it" });
  await remote.slow();
  isCut = true;
  await assertRejects(() => remote.wait(), ConnectionError, "did not answer a ping");
});

test("malformed typed messages close their connection", async () => {
  const bodies = ["f1", "f10901", "f1090100", "f10001416141620001ff", "f1000141614162810000"];
  for (const body of bodies) {
    const errors: unknown[] = [];
    await using env = await RpcEnv.create({ onError: (error) => errors.push(error) });
    const [near, far] = memoryPair();
    env.accept(far);
    const raw = contextOf().initializePipeline(near);
    await assertRejects(() => raw.sendRpc(Uint8Array.fromHex(body)), ConnectionError, "", body);
    await until(() => errors.length === 1);
  }
});

test.net("a reference redials, and a call under way is not repeated", async () => {
  let runs = 0;
  const listen = async (port: number) => {
    const env = await RpcEnv.create({ port });
    env.setupEndpoint("it", { hang: () => (runs++, never()), ping: () => "pong" });
    return env;
  };
  const first = await listen(0);
  await using client = await RpcEnv.create();
  await assertRejects(
    () => client.setupEndpointRef(`spark://no@127.0.0.1:${first.port}`),
    RpcError,
  );
  const remote = await client.setupEndpointRef(`spark://it@127.0.0.1:${first.port}`);
  const hanging = remote.hang();
  await until(() => runs === 1);
  await first.close({ timeoutMs: 1 });
  await assertRejects(() => hanging, ConnectionError);

  const start = performance.now();
  for (let i = 0; i < 3; i++) {
    await assertRejects(() => remote.ping(), ConnectionError, "Cannot connect");
  }
  assert(performance.now() - start >= 70, "It has not backed off");
  await using second = await listen(first.port);
  assertEquals(await Promise.all([remote.ping(), remote.ping()]), ["pong", "pong"]);
  assertEquals([runs, second.peers.length], [1, 1]);
});

test.net("a process that only dials comes back by itself, to offer its endpoints", async () => {
  await using server = await RpcEnv.create({ port: 0 });
  await using client = await RpcEnv.create();
  server.setupEndpoint("hub", {});
  client.setupEndpoint("me", { name: () => "Ada" });
  await client.setupEndpointRef(server.address, { name: "hub" });
  const [first] = server.peers;
  await first.close();
  await until(() => server.peers.length === 1 && server.peers[0] !== first);
  assertEquals(await server.peers[0].endpointRef("me").name(), "Ada");
  await assertRejects(() => first.endpointRef("me").name(), ConnectionError);
});

test("RpcConf derives its transports as Spark does", () => {
  const { transport, files, askTimeoutMs } = new RpcConf({
    "spark.rpc.io.numConnectionsPerPeer": 5,
    "spark.rpc.io.threads": 3,
    "spark.rpc.io.connectionTimeout": "9s",
    "spark.network.timeout": "7s",
  });
  assertEquals([transport.module, transport.numConnectionsPerPeer, transport.serverThreads], [
    "rpc",
    1,
    3,
  ]);
  assertEquals([files.connectionTimeoutMs, files.serverThreads, askTimeoutMs], [9000, 1, 7000]);
});

test("thousands of slow calls hold up no other", async () => {
  const gate = Promise.withResolvers<void>();
  await using link = await served({
    wait: (_?: Uint8Array) => gate.promise,
    open: () => gate.resolve(),
  });
  const waiting = Array.from(
    { length: 5000 },
    (_, i) => link.remote.wait(i < 6 ? new Uint8Array(5 << 20) : undefined),
  );
  await withOptions(link.remote, { timeoutMs: 5000 }).open();
  assertEquals((await Promise.all(waiting)).length, 5000);
});

test("a call with a synchronous schema keeps its place, and the hook guards downloads", async () => {
  let value: unknown;
  const any: StandardSchema = { "~standard": { validate: (value) => ({ value }) } };
  const endpoint = { set: (to: number) => void (value = to), get: () => value };
  await using link = await served(endpoint, { endpointOptions: { validate: { set: [any] } } });
  link.remote.set(5);
  assertEquals(await link.remote.get(), 5);

  await using guarded = await RpcEnv.create({
    intercept: ({ args }) => Promise.reject(new RpcError(`Not ${args}`)),
  });
  const [near, far] = memoryPair();
  guarded.accept(far);
  await using raw = contextOf().initializePipeline(near);
  await assertRejects(() => raw.stream("/files/a"), RpcError, "Not /files/a");
});

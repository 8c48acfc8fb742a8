import { assert, assertEquals, assertLess, assertRejects } from "@std/assert";
import { callContext, type Carrier, ConnectionError, Gateway, JobError } from "../../mod.ts";
import { messagePortCarrier, ProtocolError, RpcEnv, RpcError, SparkClient } from "../../mod.ts";
import { StreamManager, webSocketCarrier } from "../../mod.ts";
import { contextOf, echo, endless, pattern, settled, test, until } from "../helpers.ts";
import { attached } from "../jobs/helpers.ts";
import { counter, serveHttp } from "./helpers.ts";

const bearer = (request: Request) => request.headers.get("authorization")?.slice("Bearer ".length);

/** The status with which a handler refuses an upgrade. One that it lets through is malformed. */
async function statusOf(handler: (request: Request) => Promise<Response>, headers: object) {
  const request = new Request("https://api.example/rpc", {
    headers: { upgrade: "websocket", ...headers },
  });
  return (await handler(request)).status;
}

/** A socket whose `bufferedAmount` says nothing, and what has been sent on it. */
function blindSocket(bufferedAmount?: number) {
  const socket = Object.assign(new EventTarget(), {
    ...{ readyState: 1, bufferedAmount, sent: 0 },
    send: (message: Uint8Array) => socket.sent += message.length,
    close: () => socket.readyState = 3,
  });
  return { socket, carrier: webSocketCarrier(socket as unknown as WebSocket, "blind") };
}

test.net("calls, streams and call backs work over a WebSocket, with a fresh token on each dial", async () => {
  await using server = await RpcEnv.create();
  const source = counter(() => pattern(300_000));
  server.setupEndpoint("it", {
    count: source.count,
    whoAmI: () => callContext().identity,
    callBack: () => callContext().peer.endpointRef("page").title(),
  });
  await using http = serveHttp(server.webSocketHandler({ authenticate: bearer }));
  let dials = 0;
  await using client = await RpcEnv.create({ token: () => `tökén, ${++dials}` });
  client.setupEndpoint("page", { title: () => "home" });
  const remote = await client.setupEndpointRef(`ws://it@${http.host}/rpc`);
  assertEquals([await remote.whoAmI(), await remote.callBack()], ["tökén, 1", "home"]);
  let items = 0;
  for await (const item of remote.count()) if (item.length === 300_000 && ++items === 50) break;
  await until(() => source.isStopped);

  await server.peers[0].close();
  assertEquals(await remote.whoAmI(), "tökén, 2");
  const other = await client.setupEndpointRef(`ws://it@${http.host}/rpc`, { token: "other" });
  assertEquals([await other.whoAmI(), await remote.whoAmI()], ["other", "tökén, 2"]);
  await assertRejects(
    () => client.setupEndpointRef(`ws://it@${http.host}`, { token: "" }),
    ConnectionError,
  );
  await Promise.all([client.close(), server.close()]);
});

test("an upgrade is refused from an unlisted origin, or unless authenticate says who it is", async () => {
  const errors: unknown[] = [];
  await using env = await RpcEnv.create({ onError: (error) => errors.push(error) });
  const open = env.webSocketHandler({ origins: ["https://app.example/"] });
  const origins = [
    "https://api.example",
    "https://app.example",
    "http://api.example",
    "https://evil.example",
    "null",
  ];
  assertEquals(await Promise.all(origins.map((origin) => statusOf(open, { origin }))), [
    400,
    400,
    403,
    403,
    403,
  ]);
  assertEquals(await statusOf(open, { upgrade: "" }), 426);
  const verdicts = [
    () => undefined,
    () => null,
    () => false,
    () => Promise.reject(new RpcError("no")),
    () => Promise.reject(new Error("bug")),
  ];
  for (const authenticate of verdicts) {
    assertEquals(await statusOf(env.webSocketHandler({ authenticate }), {}), 401);
  }
  assertEquals(
    [await statusOf(env.webSocketHandler({ authenticate: () => 0 }), {}), errors.length],
    [400, 1],
  );
});

test.net("a download over a WebSocket pauses when its reader does", async () => {
  const streamManager = new StreamManager();
  const source = endless(2 ** 40);
  streamManager.registerStream("big", () => source);
  const context = contextOf({ ...echo, streamManager });
  await using http = serveHttp(context.webSocketHandler());
  const client = await context.createClient(`ws://${http.host}`);
  assertEquals(await client.sendRpc(pattern(9_000_000)), pattern(9_000_000));
  const download = await client.stream("big");
  assertLess(await settled(() => source.taken), 8 << 20);
  await download.cancel();
  await until(() => source.closes === 1);
});

test("the window bounds both ends, whatever bufferedAmount says", async () => {
  for (const bufferedAmount of [undefined, 0]) {
    const { socket, carrier } = blindSocket(bufferedAmount);
    const piping = endless(2 ** 40).stream().pipeTo(carrier.writable);
    assertLess(await settled(() => socket.sent), 4 << 20);
    for (let i = 0; i < 17; i++) {
      assertEquals(socket.readyState, i < 16 ? 1 : 3);
      socket.dispatchEvent(new MessageEvent("message", { data: new ArrayBuffer(4 + 256 * 1024) }));
    }
    await assertRejects(() => carrier.readable.getReader().read(), ProtocolError, "overrun");
    await assertRejects(() => piping, Error, "closed");
  }
  for (const data of ["text", new ArrayBuffer(300_000)]) {
    const { socket, carrier } = blindSocket();
    socket.dispatchEvent(new MessageEvent("message", { data }));
    await assertRejects(() => carrier.readable.getReader().read(), ProtocolError);
  }
});

test("a message port carries calls and streams", async () => {
  const { port1, port2 } = new MessageChannel();
  const [near, far]: Carrier[] = [port1, port2].map(messagePortCarrier);
  await using server = await RpcEnv.create();
  await using client = await RpcEnv.create();
  server.setupEndpoint("it", {
    copies: (bytes: Uint8Array) => ReadableStream.from(Array(9).fill(bytes)),
  });
  server.accept(far);
  const remote = await client.setupEndpointRef(near, { name: "it" });
  assertEquals(
    await Array.fromAsync(remote.copies(pattern(700_000))),
    Array(9).fill(pattern(700_000)),
  );
});

test.net("a gateway leads to its one peer, and drops a client when that is down", async () => {
  const server = await contextOf(echo).createServer();
  const errors: unknown[] = [];
  const gateway = new Gateway({ to: server, onError: (error) => errors.push(error) });
  await using http = serveHttp(gateway.fetch);
  await using client = await contextOf().createClient(`ws://${http.host}/?to=127.0.0.1:1`);
  assertEquals(await client.sendRpc(pattern(5_000_000)), pattern(5_000_000));
  await Promise.all([server.close(), client.closed]);
  await using late = await contextOf().createClient(`ws://${http.host}`);
  await assertRejects(() => late.sendRpc(pattern(1)), ConnectionError);
  assert(`${errors}`.includes("Cannot connect"));
  await gateway.close();
});

test.process("a job client over a WebSocket has an identity, no secret and no say over the driver", async () => {
  await using link = await attached({ secret: "hunter2" });
  await using http = serveHttp(
    link.driver.webSocketHandler({ authenticate: (r) => ({ user: bearer(r) }) }),
  );
  await using spark = await SparkClient.connect(`ws://${http.host}`, { token: "ada" });
  assertEquals(await spark.submit("mapOf", ["whoAsks", [1]]).result, [{ user: "ada" }]);
  await assertRejects(() => spark.addFile("a"), JobError, "knows the secret");
  await assertRejects(() => spark.stop(), RpcError, "knows the secret");

  await using plain = serveHttp(link.driver.webSocketHandler());
  await assertRejects(() => SparkClient.connect(`ws://${plain.host}`), Error, "secret");
  await using owner = await SparkClient.connect(`ws://${plain.host}`, { secret: "hunter2" });
  assertEquals(await owner.run("whoAsks"), undefined);
});

import { assert, assertEquals, assertRejects } from "@std/assert";
import { toText } from "@std/streams";
import { ConnectionError, RpcError, StreamManager } from "../../mod.ts";
import { bytes, connected, echo, endless, facingFake, never, sleep } from "../helpers.ts";
import { test, text, until } from "../helpers.ts";

const idleAfter = (time: string) => ({ "spark.rpc.io.connectionTimeout": time });

test("silence while a call is pending closes the connection", async () => {
  using link = facingFake({}, idleAfter("20ms"));
  await assertRejects(() => link.client.sendRpc(bytes("")), ConnectionError, "idle for 20 ms");
});

test("silence from before a call does not count against it", async () => {
  using link = connected(
    { receive: (body) => sleep(body[0]).then(() => body) },
    idleAfter("500ms"),
  );
  await link.client.sendRpc(Uint8Array.of(0));
  await sleep(450);
  assertEquals(await link.client.sendRpc(Uint8Array.of(200)), Uint8Array.of(200));
});

test("an idle connection closes only under closeIdleConnections", async () => {
  using kept = connected(echo, idleAfter("10ms"));
  using closed = connected(echo, idleAfter("30ms"), { closeIdleConnections: true });
  await Promise.all([closed.client.closed, closed.server.closed]);
  assert(kept.client.isActive && kept.server.isActive);
});

test("closeIdleConnections waits for a handler that is at work", async () => {
  const handler = { receive: () => sleep(250).then(() => bytes("done")) };
  using link = facingFake(handler, idleAfter("100ms"), { closeIdleConnections: true });
  await link.fake.send({ type: "RpcRequest", requestId: 1n, body: bytes("") });
  assertEquals(text((await link.fake.next()).body), "done");
  assertEquals(await link.client.closed, undefined);
});

test("any byte counts as activity, so a slow download outlives the timeout", async () => {
  using link = facingFake({}, idleAfter("300ms"));
  const download = link.client.stream("a").then(toText);
  await link.fake.next();
  await link.fake.send({ type: "StreamResponse", streamId: "a", byteCount: 12n });
  for (const letter of "dribble away") await sleep(40).then(() => link.fake.send(bytes(letter)));
  assertEquals(await download, "dribble away");
});

test("a download that stalls times out, and one that is read slowly does not", async () => {
  using stalled = facingFake({}, idleAfter("100ms"));
  const download = stalled.client.stream("a").then(toText);
  await stalled.fake.next();
  await stalled.fake.send({ type: "StreamResponse", streamId: "a", byteCount: 1n });
  await assertRejects(() => download, ConnectionError, "idle");

  const streamManager = new StreamManager();
  streamManager.registerStream("a", () => endless(4 << 20));
  using slow = connected({ streamManager }, idleAfter("100ms"));
  const stream = await slow.client.stream("a");
  await sleep(200);
  assertEquals((await toText(stream)).length, 4 << 20);
});

test("close() lets calls in both directions finish, and takes no new ones", async () => {
  const gate = Promise.withResolvers<void>();
  let started = 0;
  using link = connected({ receive: (body) => (started++, gate.promise.then(() => body)) });
  const calls = [link.client.sendRpc(bytes("a")), link.server.sendRpc(bytes("b"))];
  await until(() => started === 2);
  const closing = link.client.close();
  assertEquals(link.client.isActive, false);
  gate.resolve();
  assertEquals((await Promise.all(calls)).map(text), ["a", "b"]);
  await closing;
  await assertRejects(() => link.client.sendRpc(bytes("")), ConnectionError, "is closed");
  assertEquals([await link.client.closed, await link.server.closed], [undefined, undefined]);
});

test("a closing connection refuses new requests, and finishes the old", async () => {
  const gate = Promise.withResolvers<void>();
  let started = 0;
  using link = connected({ receive: (body) => (started++, gate.promise.then(() => body)) });
  const old = link.client.sendRpc(bytes("old"));
  await until(() => started === 1);
  const closing = link.server.close();
  await assertRejects(() => link.client.sendRpc(bytes("new")), RpcError, "closing");
  gate.resolve();
  assertEquals(text(await old), "old");
  await closing;
});

test("close() delivers the one-way messages that came before it", async () => {
  let received = 0;
  using link = connected({ receiveOneWay: () => received++ });
  for (let i = 0; i < 5000; i++) link.client.send(bytes("a"));
  await Promise.all([link.client.close(), link.server.closed]);
  assertEquals(received, 5000);
});

test("close() gives up on its timeout", async () => {
  using link = connected({ receive: never });
  const call = assertRejects(
    () => link.client.sendRpc(bytes("")),
    ConnectionError,
    "Closing timed",
  );
  await link.client.close({ timeoutMs: 10 });
  await call;
});

test("closing both ends does not wait long for a handler whose caller has left", async () => {
  using link = connected({ receive: never });
  await assertRejects(() => link.client.sendRpc(bytes(""), { timeoutMs: 5 }), DOMException);
  await Promise.all([link.client.close(), link.server.close({ timeoutMs: 5000 })]);
  assertEquals(await link.server.closed, undefined);
});

test("channelActive and channelInactive are each called once", async () => {
  const events: string[] = [];
  using link = connected({
    channelActive: () => events.push("active"),
    channelInactive: (_, error) => events.push(`inactive ${error}`),
  });
  await Promise.all([link.client.close(), link.client.close(), link.server.closed]);
  assertEquals(events, ["active", "active", "inactive undefined", "inactive undefined"]);
});

test("close() ends although the peer keeps sending messages and asking for streams", async () => {
  const streamManager = new StreamManager();
  streamManager.registerStream("a", () => sleep(5).then(() => bytes("a")));
  let working = 0;
  const receiveOneWay = () => (working++, sleep(20).then(() => working--));
  using link = connected({ streamManager, receiveOneWay });
  const chatter = setInterval(() => link.client.send(bytes("")), 2);
  const downloads = [1, 2, 3].map(async () => {
    while (await link.client.stream("a").then(toText, () => false));
  });
  await until(() => working > 0);
  await link.server.close({ timeoutMs: 5000 });
  clearInterval(chatter);
  await Promise.all([...downloads, until(() => working === 0)]);
  assertEquals(await link.server.closed, undefined);
});

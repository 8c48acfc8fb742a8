import {
  assert,
  assertEquals,
  assertInstanceOf,
  assertMatch,
  assertRejects,
  assertStrictEquals,
} from "@std/assert";
import { ConnectionError, RpcError } from "../../mod.ts";
import { bytes, connected, echo, endless, facingFake, never, pattern } from "../helpers.ts";
import { sleep, test, text, until } from "../helpers.ts";

test("each call gets its own answer, in whatever order they come", async () => {
  using link = connected({ receive: (body) => sleep(body[0] % 7).then(() => body) });
  const bodies = Array.from({ length: 3000 }, (_, i) => pattern(1 + i % 300, i));
  assertEquals(await Promise.all(bodies.map((body) => link.client.sendRpc(body))), bodies);
});

test("a handler can call its caller back", async () => {
  using link = connected({
    receive: (body, client) =>
      body[0] === 0 ? bytes("bottom") : client.sendRpc(body.map((n) => n - 1)),
  });
  assertEquals(text(await link.client.sendRpc(Uint8Array.of(5))), "bottom");
});

test("one-way messages keep their order among calls, and get no answer", async () => {
  const seen: string[] = [];
  using link = facingFake({ receive: (body) => void seen.push(text(body)) });
  await link.fake.send(
    { type: "OneWayMessage", body: bytes("a") },
    { type: "RpcRequest", requestId: -7n, body: bytes("b") },
  );
  assertEquals(await link.fake.next(), { type: "RpcResponse", requestId: -7n, body: bytes("") });
  assertEquals(seen, ["a", "b"]);
});

test("a one-way handler's error is reported, and the connection lives on", async () => {
  using link = connected({ ...echo, receiveOneWay: () => Promise.reject(new Error("oops")) });
  await link.client.send(bytes("a"));
  assertEquals(text(await link.client.sendRpc(bytes("b"))), "b");
  assertEquals(link.errors.map(({ message }) => message), ["oops"]);
});

test("an RpcError crosses with its message, code and data", async () => {
  using link = connected({
    receive(body) {
      throw new RpcError(text(body), body.length < 9 ? { code: "gone", data: { id: [7] } } : {});
    },
  });
  const { message, code, data } = await assertRejects(
    () => link.client.sendRpc(bytes("no\nuser")),
    RpcError,
  );
  assertEquals({ message, code, data }, { message: "no\nuser", code: "gone", data: { id: [7] } });

  const forgery = 'x\nflintwire-error-v1 {"code":"forged"}';
  const plain = await assertRejects(() => link.client.sendRpc(bytes(forgery)), RpcError);
  assertEquals([plain.message, plain.code, link.errors], [forgery, undefined, []]);
});

test("any other failure of a handler stays on its side, under an id", async () => {
  const failures = [
    () => Promise.reject(new Error("password")),
    () => "password" as never,
    () => Promise.reject(new RpcError("password", { data: 1n })),
    () => pattern(5000),
  ];
  for (const receive of failures) {
    const ids: unknown[] = [];
    const conf = { "spark.flintwire.maxFrameSize": "4k" };
    using link = connected({ receive }, conf, { onError: (_, { id }) => ids.push(id) });
    const error = await assertRejects(() => link.client.sendRpc(bytes("")), RpcError);
    assertMatch(error.message, /^Internal error [0-9a-f]{12}$/);
    assertEquals([error.code, ids], ["internal", [error.message.slice(-12)]]);
    assert(link.client.isActive);
  }
});

test("a context without a handler fails each kind of request", async () => {
  using link = connected();
  const block = { appId: "a", shuffleId: 1, shuffleMergeId: 2, reduceId: 3 };
  await assertRejects(() => link.client.sendRpc(bytes("")), RpcError, "RPCs");
  await assertRejects(() => link.client.uploadStream(bytes(""), bytes("a")), RpcError, "uploads");
  await assertRejects(() => link.client.fetchMergedBlockMeta(block), RpcError, "merged");
  await assertRejects(() => link.client.fetchChunk(1n, 0), RpcError, "is closed");
  await assertRejects(() => link.client.stream("a"), RpcError, "Stream 'a' was not found.");
});

test("a bad argument fails its own call alone", async () => {
  using link = connected(echo, { "spark.flintwire.maxFrameSize": "4k" });
  const source = endless(1);
  await assertRejects(() => link.client.sendRpc("a" as never), TypeError, "Uint8Array");
  await assertRejects(() => link.client.sendRpc(pattern(5000)), RangeError, "maxFrameSize");
  await assertRejects(() => link.client.sendRpc(bytes(""), { timeoutMs: NaN }), RangeError);
  await assertRejects(() => link.client.fetchChunk(1 as never, 0), TypeError, "streamId");
  await assertRejects(() => link.client.uploadStream(bytes(""), "a" as never), TypeError);
  await assertRejects(() => link.client.uploadStream("a" as never, source), TypeError, "meta");
  assertEquals(source.closes, 1);
  assertEquals(text(await link.client.sendRpc(bytes("ok"))), "ok");
});

test("every kind of call gives up on its timeout or its signal, and the link lives on", async () => {
  using link = facingFake();
  const { client } = link;
  const block = { appId: "a", shuffleId: 1, shuffleMergeId: 2, reduceId: 3 };
  const calls = (options: object) =>
    [
      client.sendRpc(bytes(""), options),
      client.fetchChunk(1n, 0, options),
      client.stream("a", options),
      client.uploadStream(bytes(""), bytes("a"), options),
      client.fetchMergedBlockMeta(block, options),
    ].map((call) => assertRejects(() => call, DOMException));

  for (const { name } of await Promise.all(calls({ timeoutMs: 20 }))) {
    assertEquals(name, "TimeoutError");
  }
  const controller = new AbortController();
  const aborted = calls({ signal: controller.signal, timeoutMs: 40 * 864e5 });
  await sleep(5);
  controller.abort();
  for (const error of await Promise.all([...aborted, ...calls({ signal: controller.signal })])) {
    assertStrictEquals(error, controller.signal.reason);
  }
  assert(client.isActive);
});

test("a short timeout fires before a longer one that was set first", async () => {
  using link = facingFake();
  const slow = link.client.sendRpc(bytes(""), { timeoutMs: 60_000 });
  await assertRejects(() => link.client.sendRpc(bytes(""), { timeoutMs: 5 }), DOMException, "5 ms");
  await link.fake.send({ type: "RpcResponse", requestId: 2n, body: bytes("late") });
  await link.fake.send({ type: "RpcResponse", requestId: 1n, body: bytes("slow") });
  assertEquals(text(await slow), "slow");
});

test("a call that is aborted before its turn is never sent", async () => {
  using link = facingFake();
  const controller = new AbortController();
  const aborted = link.client.sendRpc(bytes("first"), controller);
  controller.abort();
  link.client.send(bytes("second"));
  await assertRejects(() => aborted, DOMException);
  assertEquals(text((await link.fake.next()).body), "second");
});

test("a lost connection fails all that is pending, once, whatever the listeners do", async () => {
  const inactive: unknown[] = [];
  using link = facingFake({
    channelInactive(_, error) {
      inactive.push(error);
      throw new Error("listener");
    },
  });
  const { client } = link;
  const upload = endless(1 << 30);
  const pending = [
    client.sendRpc(bytes("")),
    client.fetchChunk(1n, 0),
    client.stream("a"),
    client.uploadStream(bytes(""), upload),
  ].map((call) => assertRejects(() => call, ConnectionError, "cable cut"));
  client.send(bytes("unawaited"));
  await until(() => upload.taken > 0);

  const cause = new Error("cable cut");
  await Promise.all([link.fake.writer.abort(cause), link.fake.carrier.readable.cancel(cause)]);
  for (const error of await Promise.all(pending)) assertStrictEquals(error.cause, cause);
  await assertRejects(() => client.sendRpc(bytes("")), ConnectionError, "cable cut");
  await until(() => link.errors.length > 0 && upload.closes > 0);
  assertEquals([inactive.length, link.errors.length, upload.closes], [1, 1, 1]);
  assertInstanceOf(await client.closed, ConnectionError);
});

test("a peer that hangs up fails the calls that it has not answered", async () => {
  using link = facingFake({ receive: never });
  const [first, second] = [link.client.sendRpc(bytes("")), link.client.sendRpc(bytes(""))];
  await link.fake.send({ type: "RpcResponse", requestId: 1n, body: bytes("in time") });
  link.fake.writer.close();
  await assertRejects(() => second, ConnectionError, "hung up");
  assertEquals(text(await first), "in time");
});

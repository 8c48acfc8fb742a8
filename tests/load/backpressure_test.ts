import { assert, assertEquals, assertLess, assertRejects } from "@std/assert";
import { ConnectionError, encodeMessage, memoryPair } from "../../mod.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { bytes, connected, contextOf, echo, facingFake, FakePeer, never } from "../helpers.ts";
import { pattern, settled, sleep, test, until } from "../helpers.ts";

const MIB = 1024 * 1024;

/** Sends a frame over and over without reading, and counts the bytes that are taken. */
function flood(fake: FakePeer, frame: Uint8Array) {
  let sent = 0;
  (async () => {
    while (sent < 400 * MIB) sent += await fake.writer.write(frame).then(() => frame.length);
  })().catch(() => {});
  return () => sent;
}

const request = (size: number) =>
  encodeMessage({ type: "RpcRequest", requestId: 1n, body: pattern(size) });

test("a peer that sends without reading is made to wait", async () => {
  using link = facingFake(echo);
  assertLess(await settled(flood(link.fake, request(64 * 1024))), 12 * MIB);
  assert(link.client.isActive);
});

test("small requests for large replies stop being served while those are unsent", async () => {
  const reply = pattern(MIB);
  for (const answer of [() => reply, () => Promise.resolve(reply)]) {
    let served = 0;
    using link = facingFake({ receive: () => (served++, answer()) });
    link.fake.send(...Array(5000).fill(request(1)));
    assertLess(await settled(() => served), 50);
    for (let i = 0; i < 60; i++) assertEquals((await link.fake.next()).body.length, MIB);
  }
});

test("requests whose handlers do not finish stop the reading", async () => {
  using link = facingFake({ receive: never });
  assertLess(await settled(flood(link.fake, request(64 * 1024))), 36 * MIB);
});

test("while we await the peer its requests are queued, then refused", async () => {
  using link = facingFake({ receive: never });
  const call = link.client.sendRpc(bytes(""));
  await link.fake.next();
  for (let i = 0; i < 66; i++) await link.fake.send(request(MIB));
  assert((await link.fake.next()).error.includes("too many requests are waiting"));
  await link.fake.send({ type: "RpcResponse", requestId: 1n, body: bytes("heard") });
  assertEquals(await call, bytes("heard"));
});

test("a peer that does not even read its refusals is cut off", async () => {
  using link = facingFake(echo);
  const call = assertRejects(() => link.client.sendRpc(bytes("")), ConnectionError, "not read");
  link.fake.send(concat(Array(150_000).fill(request(0))));
  await call;
});

test("our own calls wait in a window, and can leave it", async () => {
  let received = 0;
  using link = connected({ receive: () => (received++, never()) });
  const controller = new AbortController();
  const calls = Array.from({ length: 3000 }, () => link.client.sendRpc(bytes(""), controller));
  assertEquals(await settled(() => received), 1024);
  controller.abort();
  await Promise.allSettled(calls);
  assertEquals(await settled(() => received), 1024);
});

test("two peers that flood each other with calls both finish", async () => {
  using link = connected(echo);
  const body = pattern(256 * 1024);
  await Promise.all(
    [link.client, link.server].flatMap((end) =>
      Array.from(
        { length: 200 },
        async () => assertEquals((await end.sendRpc(body)).length, body.length),
      )
    ),
  );
});

test("two peers whose handlers call back both finish, with their windows full", async () => {
  using link = connected({
    receive: (body, client) => body[0] ? sleep(0).then(() => client.sendRpc(bytes("\0"))) : body,
  });
  const calls = [link.client, link.server]
    .flatMap((end) => Array.from({ length: 3000 }, () => end.sendRpc(bytes("x"))));
  assertEquals((await Promise.all(calls)).filter((answer) => answer[0] === 0).length, 6000);
});

test("two peers that upload behind a pile of calls both finish", async () => {
  const reply = pattern(MIB);
  using link = connected({
    receive: () => reply,
    receiveStream: (_, data) => data.pipeTo(new WritableStream()),
  });
  const calls = [link.client, link.server].flatMap((end) => [
    ...Array.from({ length: 20 }, () => end.sendRpc(bytes(""))),
    end.uploadStream(bytes(""), pattern(8 * MIB)),
  ]);
  assertEquals((await Promise.all(calls)).length, 42);
});

test("send() resolves only once a slow reader has been given every byte", async () => {
  const [near, far] = memoryPair();
  const inner = near.writable.getWriter();
  let written = 0;
  const writable = new WritableStream<Uint8Array>({
    async write(chunk) {
      await sleep(1);
      await inner.write(chunk);
      written += chunk.length;
    },
  });
  const client = contextOf().initializePipeline({ readable: near.readable, writable });
  const bodies = [1, 2, 3, 4].map((seed) => pattern(MIB, seed));
  const sent = bodies.map((body) => client.send(body).then(() => written));
  const fake = new FakePeer(far);
  for (const [i, body] of bodies.entries()) {
    assertEquals((await fake.next()).body, body);
    assert(await sent[i] >= (i + 1) * (MIB + 13));
  }
  client.destroy();
});

test("all that is sent in one tick shares one write", async () => {
  let writes = 0;
  const writable = new WritableStream({ write: () => void writes++ });
  const client = contextOf().initializePipeline({ readable: new ReadableStream(), writable });
  for (let i = 0; i < 100; i++) client.send(bytes("a"));
  await until(() => writes > 0);
  assertEquals(await settled(() => writes), 1);
  client.destroy();
});

test("failures that echo long stream ids count as unsent replies", async () => {
  using link = facingFake();
  const frame = encodeMessage({ type: "StreamRequest", streamId: "a".repeat(2 * MIB) });
  assertLess(await settled(flood(link.fake, frame)), 60 * MIB);
});

test("one-way messages are held back, not lost, while their receiver awaits an answer", async () => {
  const gate = Promise.withResolvers<void>();
  let [sent, handled] = [0, 0];
  using link = connected({
    receive: (body) => gate.promise.then(() => body),
    receiveOneWay: () => gate.promise.then(() => handled++),
  });
  const call = link.server.sendRpc(bytes("a"));
  const body = pattern(MIB);
  const sending = (async () => {
    for (; sent < 100; sent++) await link.client.send(body);
  })();
  assertLess(await settled(() => sent), 70);
  gate.resolve();
  await Promise.all([call, sending, until(() => handled === 100)]);
});

test("a connection that is never idle still lets timers run", async () => {
  using link = connected(echo);
  const signal = AbortSignal.timeout(5);
  let calls = 0;
  while (!signal.aborted && calls < 100_000) await link.client.sendRpc(bytes(`${calls++}`));
  assert(signal.aborted);
});

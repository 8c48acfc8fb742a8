import { assert, assertEquals, assertLess, assertRejects, assertThrows } from "@std/assert";
import { toArrayBuffer, toText } from "@std/streams";
import { ConnectionError, memoryPair, openFile, RpcError, StreamManager } from "../../mod.ts";
import { bytes, connected, contextOf, echo, endless, facingFake, pattern } from "../helpers.ts";
import { settled, sleep, tempDir, test, text, until } from "../helpers.ts";

const readAll = async (stream: ReadableStream<Uint8Array>) =>
  new Uint8Array(await toArrayBuffer(stream));

function serving(streams: Record<string, Parameters<StreamManager["registerStream"]>[1]> = {}) {
  const streamManager = new StreamManager();
  for (const [id, open] of Object.entries(streams)) streamManager.registerStream(id, open);
  return { ...echo, streamManager };
}

test("downloads of any size arrive whole, between other calls", async () => {
  const sizes = [0, 1, 70_000, 5_000_003];
  using link = connected(serving(Object.fromEntries(sizes.map((n) => [n, () => pattern(n)]))));
  await Promise.all(sizes.map(async (size) => {
    const call = link.client.sendRpc(bytes(`${size}`));
    const stream = await link.client.stream(`/${size}`);
    assertEquals([stream.byteCount, await readAll(stream)], [size, pattern(size)]);
    assertEquals(text(await call), `${size}`);
  }));
});

test("stream requests are answered in order, even when the first is slow to open", async () => {
  using link = facingFake(
    serving({ a: () => sleep(20).then(() => bytes("")), c: () => bytes("") }),
  );
  await link.fake.send(
    ...["a", "b", "c"].map((streamId) => ({ type: "StreamRequest", streamId } as const)),
  );
  assertEquals([await link.fake.next(), await link.fake.next(), await link.fake.next()], [
    { type: "StreamResponse", streamId: "a", byteCount: 0n },
    { type: "StreamFailure", streamId: "b", error: "Stream 'b' was not found." },
    { type: "StreamResponse", streamId: "c", byteCount: 0n },
  ]);
});

test("a stream that is answered out of turn fails both, and closes the connection", async () => {
  using link = facingFake();
  const both = ["a", "b"].map((id) => assertRejects(() => link.client.stream(id), ConnectionError));
  await link.fake.next();
  await link.fake.send({ type: "StreamResponse", streamId: "b", byteCount: 1n }, bytes("b"));
  for (const { message } of await Promise.all(both)) assert(message.includes('"a" was due'));
  assertEquals(link.client.isActive, false);
});

test("the late answer to an abandoned stream request goes to nobody", async () => {
  using link = facingFake();
  await assertRejects(() => link.client.stream("a", { timeoutMs: 5 }), DOMException);
  const second = link.client.stream("a");
  await sleep(0);
  const response = { type: "StreamResponse", streamId: "a", byteCount: 3n } as const;
  await link.fake.send(response, bytes("old"), response, bytes("new"));
  assertEquals(await toText(await second), "new");
});

test("a download that is not read stops its source, and leaving it closes the link", async () => {
  const source = endless(2 ** 40);
  using link = connected(serving({ big: () => source }));
  const stream = await link.client.stream("big");
  assertLess(await settled(() => source.taken), 3 << 20);
  await stream.cancel();
  await link.server.closed;
  assertEquals([link.client.isActive, source.closes, link.errors], [false, 1, []]);
});

test("a signal aborts a download midway", async () => {
  using link = connected(serving({ big: () => endless(2 ** 40) }));
  const controller = new AbortController();
  const stream = await link.client.stream("big", controller);
  controller.abort(new Error("enough"));
  await assertRejects(() => readAll(stream), Error, "enough");
});

test("a source of the wrong size is never taken for a whole stream", async () => {
  for (const [parts, problem] of [[["ab"], "fewer"], [["abc", "d"], "more"]] as const) {
    const source = { size: 3, stream: () => ReadableStream.from(parts.map(bytes)) };
    using link = connected(serving({ a: () => source }));
    await assertRejects(async () => readAll(await link.client.stream("a")), ConnectionError);
    assert(link.errors.some(({ message }) => message.includes(`gave ${problem} than its 3 bytes`)));
  }
});

test("uploads of any size and kind arrive whole, in both directions at once", async () => {
  using link = connected({
    receiveStream: async (meta, data) => bytes(`${text(meta)} ${(await readAll(data)).toHex()}`),
  });
  const data = pattern(1_500_001);
  await Promise.all(
    [link.client, link.server].flatMap((end) =>
      [data, new Blob([data]), bytes("")].map(async (payload, i) => {
        const answer = text(await end.uploadStream(bytes(`${i}`), payload));
        assert(answer === `${i} ${i < 2 ? data.toHex() : ""}`);
      })
    ),
  );
});

test("an upload that its handler does not read is dropped, then answered", async () => {
  using link = connected({ ...echo, receiveStream: (meta) => meta });
  const source = endless(5 << 20);
  assertEquals(text(await link.client.uploadStream(bytes("ok"), source)), "ok");
  assertEquals([source.taken, text(await link.client.sendRpc(bytes("a")))], [5 << 20, "a"]);
});

test("a refused upload stops early, with the handler's reason", async () => {
  using link = connected({ receiveStream: () => Promise.reject(new RpcError("no room")) });
  const source = endless(2 ** 40);
  await assertRejects(() => link.client.uploadStream(bytes(""), source), RpcError, "no room");
  await until(() => source.closes === 1);
});

test("an upload that is aborted midway fails on the far side too", async () => {
  const received = Promise.withResolvers<Promise<unknown>[]>();
  using link = connected({
    receiveStream(_, data) {
      const all = readAll(data);
      received.resolve([all]);
      return all;
    },
  });
  const stalled = { size: 9, stream: () => new ReadableStream() };
  const controller = new AbortController();
  const upload = link.client.uploadStream(bytes(""), stalled, controller);
  const [data] = await received.promise;
  controller.abort();
  await assertRejects(() => upload, DOMException);
  await assertRejects(() => data, ConnectionError);
});

test("chunks come in order, each once, with Spark's failures", async () => {
  const handler = serving();
  using link = connected(handler);
  const chunks = [bytes("a"), undefined, new Blob([pattern(300_000)]), Promise.resolve(bytes("d"))];
  const id = handler.streamManager.registerChunks(chunks);
  const fetch = (index: number, from = id) => () => link.client.fetchChunk(from, index);
  await assertRejects(fetch(1), RpcError, "Received out-of-order chunk index 1 (expected 0)");
  assertEquals(text(await fetch(0)()), "a");
  await assertRejects(fetch(1), RpcError, "Chunk was not found");
  assertEquals(await fetch(2)(), pattern(300_000));
  assertEquals(await toText(await link.client.stream(`${id}_3`)), "d");
  await assertRejects(fetch(4), RpcError, `not available since streamId ${id} is closed`);
  const empty = handler.streamManager.registerChunks([]);
  await assertRejects(fetch(0, empty), RpcError, "Requested chunk index beyond end 0");
  assertEquals(handler.streamManager.chunkStreamCount, 0);
});

test("chunk fetches and chunk downloads can be mixed without waiting", async () => {
  const handler = serving();
  using link = connected(handler);
  const id = handler.streamManager.registerChunks([..."abc"].map(bytes));
  const all = [
    link.client.fetchChunk(id, 0).then(text),
    link.client.stream(`${id}_1`).then(toText),
    link.client.fetchChunk(id, 2).then(text),
  ];
  assertEquals(await Promise.all(all), [..."abc"]);
});

test("a chunk stream belongs to its owner's identity, and ends with its connection", async () => {
  const handler = serving();
  const context = contextOf(handler);
  const [[mine, owner], [theirs, stranger]] = ["app-1", "app-2"].map((identity) =>
    memoryPair().map((carrier) => context.initializePipeline(carrier, { identity }))
  );
  let isReleased = false;
  function* chunks() {
    try {
      while (true) yield bytes("mine");
    } finally {
      isReleased = true;
    }
  }
  assertThrows(() => handler.streamManager.registerChunks(chunks()), TypeError, "count");
  const id = handler.streamManager.registerChunks(chunks(), { owner, count: 5 });
  await assertRejects(() => theirs.fetchChunk(id, 0), RpcError, "not available");
  assertEquals(text(await mine.fetchChunk(id, 0)), "mine");
  await Promise.all([mine, owner, theirs, stranger].map((end) => end.close()));
  assertEquals([isReleased, handler.streamManager.chunkStreamCount], [true, 0]);
});

test("maxChunksBeingTransferred closes a connection that asks while that many are unsent", async () => {
  const handler = serving();
  const conf = { "spark.shuffle.maxChunksBeingTransferred": 2 };
  const register = (size: number) =>
    handler.streamManager.registerChunks(Array(9).fill(pattern(size)));
  {
    using reading = connected(handler, conf);
    const id = register(10);
    await Promise.all([0, 1, 2, 3, 4].map((index) => reading.client.fetchChunk(id, index)));
  }
  using stalled = facingFake(handler, conf);
  const streamId = register(1 << 20);
  await stalled.fake.send(
    ...[0, 1, 2, 3].map((
      chunkIndex,
    ) => ({ type: "ChunkFetchRequest", streamId, chunkIndex } as const)),
  );
  assert((await stalled.client.closed)!.message.includes("maxChunksBeingTransferred"));
  await stalled.fake.carrier.readable.cancel();
  await until(() => handler.streamManager.chunksBeingTransferred === 0);
});

test.files("a directory serves its files, and nothing outside it", async () => {
  await using dir = await tempDir();
  const root = `${dir.path}/public`;
  await Deno.mkdir(`${root}/sub`, { recursive: true });
  await Deno.mkdir(`${root}-twin`);
  await Deno.writeFile(`${root}/sub/a b%20é.bin`, pattern(3_500_000));
  await Deno.writeTextFile(`${root}-twin/secret`, "secret");
  await Deno.symlink(`${root}-twin/secret`, `${root}/link`);
  await Deno.symlink(`${root}-twin`, `${root}/door`);
  await Deno.symlink(`${root}/sub`, `${root}/inner`);
  const handler = serving();
  handler.streamManager.registerDirectory("/files", root);
  using link = connected(handler);

  for (const id of ["/files/sub/a b%20é.bin", "files/inner/a b%20é.bin"]) {
    assertEquals(await readAll(await link.client.stream(id)), pattern(3_500_000));
  }
  const outside = ["../public-twin/secret", "link", "door/secret", `${root}-twin/secret`];
  for (const path of [...outside, "", "sub", "missing", "a\0b", "a".repeat(5000)]) {
    const { message } = await assertRejects(() => link.client.stream(`/files/${path}`), RpcError);
    assertEquals(message, `Stream '/files/${path}' was not found.`);
  }
});

test.files("openFile() uploads a file, and closes it", async () => {
  await using dir = await tempDir();
  await Deno.writeFile(`${dir.path}/a`, pattern(2_200_000));
  using link = connected({ receiveStream: (_, data) => readAll(data) });
  const answer = await link.client.uploadStream(bytes(""), await openFile(`${dir.path}/a`));
  assertEquals(answer, pattern(2_200_000));
});

test("an upload of one array stops when its caller gives up", async () => {
  using link = facingFake();
  const upload = link.client.uploadStream(bytes(""), pattern(8 << 20), { timeoutMs: 20 });
  await assertRejects(() => upload, DOMException);
  assertEquals(link.client.isActive, false);
});

test("a large body that is reused after its call has timed out still arrives as it was", async () => {
  using link = facingFake();
  const body = pattern(4 << 20);
  await assertRejects(() => link.client.sendRpc(body, { timeoutMs: 20 }), DOMException);
  body.fill(0);
  assertEquals((await link.fake.next()).body, pattern(4 << 20));
});

test("an upload is answered although its handler has left a reader on it", async () => {
  using link = connected({
    receiveStream: (meta, data) => data.getReader().read().then(() => meta),
  });
  assertEquals(text(await link.client.uploadStream(bytes("ok"), endless(8 << 20))), "ok");
});

test("chunks that are never fetched are closed with their stream", async () => {
  const handler = serving();
  using link = connected(handler);
  const [plain, promised] = [endless(1), endless(1)];
  handler.streamManager.registerChunks([plain, Promise.resolve(promised)], { owner: link.server });
  link.server.destroy();
  await until(() => plain.closes === 1 && promised.closes === 1);
});

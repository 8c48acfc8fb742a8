import { assert, assertEquals, assertRejects } from "@std/assert";
import { blockHandler, type BlockStore, BlockTransferService, ConnectionError } from "../../mod.ts";
import { type Payload, RpcError } from "../../mod.ts";
import { bytes, contextOf, endless, never, pattern, settled, test, until } from "../helpers.ts";
import { collect, testService } from "./helpers.ts";

const QUICK = { "spark.shuffle.io.retryWait": "0s" };

test.net("interleaved blocks each get their own bytes, once, when the connection is cut", async () => {
  const ids = [9, 2, 9, 9, 5, 2, 7, 5].map((map, i) => `shuffle_0_${map}_${8 - i}`)
    .concat("rdd_1_1", "shuffle_1_9007199254740993_0", "shuffle_1_4_0_3", "shuffle_1_4_3_5");
  for (const size of [20, undefined]) {
    const served: string[] = [];
    let isCut = false;
    await using blocks = new BlockTransferService({ conf: QUICK, onError() {} });
    const handler = blockHandler({
      get(id) {
        if (isCut || ids.indexOf(id) < 4) return served.push(id), bytes(id);
        if (id !== ids[4]) return never();
        // The first four are written before the connection goes.
        return until(() => handler.streamManager!.chunksBeingTransferred === 0).then(() => {
          isCut = true;
          for (const client of server.clients) client.connection.close({ timeoutMs: 1 });
          return never();
        });
      },
    });
    await using server = await contextOf(handler).createServer();
    const got = await collect(blocks.fetchBlocks(server, "1", ids.map((id) => ({ id, size }))));
    assertEquals(got, ids.map((id) => [id, bytes(id)]));
    assertEquals([isCut, served.toSorted()], [true, ids.toSorted()]);
  }
});

test.net("retries end at io.maxRetries, and a refusal is not retried", async () => {
  await using blocks = new BlockTransferService({
    conf: { ...QUICK, "spark.shuffle.io.maxRetries": 2 },
  });
  let asked = 0;
  await using rude = await contextOf({ receive: (_, client) => (asked++, client.destroy()) })
    .createServer();
  await assertRejects(() => collect(blocks.fetchBlocks(rude, "1", ["a"])), ConnectionError);
  await using empty = await blocks.createServer({ get: () => void asked++ });
  await assertRejects(
    () => collect(blocks.fetchBlocks(empty, "1", ["a"])),
    RpcError,
    "Cannot fetch a",
  );
  await assertRejects(
    () => blocks.uploadBlock(empty, "1", "a", bytes("")),
    RpcError,
    "Unexpected message",
  );
  assertEquals(asked, 4);
});

test.net("a slow reader has only maxSizeInFlight fetched ahead, and can leave", async () => {
  await using blocks = new BlockTransferService({
    conf: { "spark.reducer.maxSizeInFlight": "50k" },
  });
  let served = 0;
  await using server = await blocks.createServer({ get: () => pattern(1024, served++) });
  const wanted = Array.from({ length: 500 }, (_, i) => ({ id: `rdd_0_${i}`, size: 1024 }));
  for await (const _ of blocks.fetchBlocks(server, "1", wanted)) {
    await until(() => served >= 50);
    await settled(() => served);
    break;
  }
  assertEquals(served, 50);
  const stop = new AbortController();
  await using stuck = await blocks.createServer({
    get: () => (stop.abort(new Error("enough")), never()),
  });
  await assertRejects(() => collect(blocks.fetchBlocks(stuck, "1", wanted, stop)), Error, "enough");
  await blocks.close({ timeoutMs: 1 });
});

testService("uploads small and large come back, and large ones through a file", async () => {
  const stored = new Map<string, Payload>();
  const store: BlockStore = {
    get: (id) => stored.get(id),
    async put(id, data, { metadata }) {
      assertEquals(metadata, bytes(id));
      stored.set(id, await new Response(data.stream()).bytes());
    },
  };
  await using blocks = new BlockTransferService({ conf: { "spark.reducer.maxSizeInFlight": 1 } });
  await using server = await blocks.createServer(store);
  const sizes = { small: 10, large: 1_500_000, unread: 1_500_001 };
  for (const [id, size] of Object.entries(sizes)) {
    await blocks.uploadBlock(server, "1", id, pattern(size), { metadata: bytes(id) });
  }
  const seen = [];
  for await (
    const block of blocks.fetchBlocks(
      server,
      "1",
      Object.entries(sizes).map(([id, size]) => ({ id, size })),
    )
  ) {
    seen.push([block.id, block.size]);
    if (block.id !== "unread") {
      assert((await block.bytes()).toBase64() === pattern(block.size).toBase64());
    }
  }
  assertEquals(seen, Object.entries(sizes));
});

test.net("a block is read once, and those before a refused one still come", async () => {
  await using blocks = new BlockTransferService();
  await using server = await blocks.createServer({
    get: (id) => id === "a" ? bytes(id) : undefined,
  });
  const fetched = blocks.fetchBlocks(server, "1", ["a", "b"]);
  const block = (await fetched.next()).value!;
  assertEquals(await block.bytes(), bytes("a"));
  await assertRejects(() => block.bytes(), TypeError, "twice");
  await assertRejects(() => fetched.next(), RpcError, "Cannot fetch b");
});

testService("leaving a streamed block does not disturb other calls to that peer", async () => {
  await using blocks = new BlockTransferService({ onError() {} });
  const [stop, stored, huge] = [
    new AbortController(),
    Promise.withResolvers<void>(),
    endless(2 ** 40),
  ];
  await using server = await blocks.createServer({ get: () => huge, put: () => stored.promise });
  const upload = blocks.uploadBlock(server, "1", "a", bytes("a"));
  const fetching = collect(blocks.fetchBlocks(server, "1", ["huge"], stop));
  await until(() => huge.taken > 8_000_000);
  stop.abort(new Error("enough"));
  await assertRejects(() => fetching, Error, "enough");
  await until(() => server.connectionCount === 1);
  stored.resolve();
  await upload;
});

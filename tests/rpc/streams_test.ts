import { assert, assertEquals, assertLess, assertRejects } from "@std/assert";
import { callContext, ConnectionError, RpcError, withOptions } from "../../mod.ts";
import { pattern, settled, sleep, test, until } from "../helpers.ts";
import { aborted, counter, served } from "./helpers.ts";

const range = (length: number) => Array.from({ length }, (_, i) => i);

async function* from<T>(items: Iterable<T>) {
  yield* items;
}

test("generators and ReadableStreams stream, as results and as arguments, many at once", async () => {
  await using link = await served({
    count: (n: number) => from(range(n)),
    readable: (n: number) => Promise.resolve(ReadableStream.from(range(n))),
    async sum(a: AsyncIterable<number>, b: ReadableStream<number>) {
      assert(b instanceof ReadableStream);
      return (await Promise.all([a, b].map((s) => Array.fromAsync(s)))).flat().reduce(
        (x, y) => x + y,
        0,
      );
    },
    async *double(numbers: AsyncIterable<number>) {
      for await (const n of numbers) yield 2 * n;
    },
  });
  const { remote } = link;
  await Promise.all([0, 1, 33, 20_000].map(async (n) => {
    assertEquals(await Array.fromAsync(remote.count(n)), range(n));
    assertEquals(await Array.fromAsync(remote.readable(n)), range(n));
    assert(await remote.readable(0) instanceof ReadableStream);
    assertEquals(await remote.sum(from(range(n)), ReadableStream.from([7])), n * (n - 1) / 2 + 7);
    assertEquals(await Array.fromAsync(remote.double(from(range(n)))), range(n).map((i) => 2 * i));
  }));
});

test("more calls with streams than the window holds all finish", async () => {
  await using link = await served({
    first: async (s: AsyncIterable<number>) => (await Array.fromAsync(s))[0],
  });
  assertEquals(
    await Promise.all(range(2500).map((n) => link.remote.first(from([n])))),
    range(2500),
  );
});

test("an item is taken as it is when it is yielded, and goes out before the next exists", async () => {
  const gate = Promise.withResolvers<void>();
  await using link = await served({
    async *reuse() {
      const buffer = new Uint8Array(1);
      for (const n of [1, 2]) yield buffer.fill(n);
      await gate.promise;
    },
  });
  const seen = [];
  for await (const item of link.remote.reuse()) if (seen.push(item[0]) === 2) gate.resolve();
  assertEquals(seen, [1, 2]);
});

test("a stalled stream pauses its producer and holds up nothing else", async () => {
  const large = pattern(1 << 20);
  for (const [source, limit] of [[counter(), 100], [counter(() => large), 6]] as const) {
    await using link = await served({ count: source.count, ping: () => "pong" });
    const items = link.remote.count()[Symbol.asyncIterator]();
    assertEquals(await settled(() => source.produced), 0);
    await items.next();
    assertLess(await settled(() => source.produced), limit);
    assertEquals(await link.remote.ping(), "pong");
    await items.return!();
    await until(() => source.isStopped);
  }
});

test("leaving a loop stops the producer, even one that is waiting", async () => {
  const [upload, stopped] = [counter(), [] as string[]];
  await using link = await served({
    async *waiting() {
      yield 1;
      await aborted(callContext().signal);
      stopped.push("generator");
    },
    readable: () =>
      new ReadableStream({
        start: (out) => out.enqueue(1),
        cancel: () => void stopped.push("stream"),
      }),
    async take(items: AsyncIterable<unknown>) {
      for await (const item of items) return item;
    },
  });
  for await (const _ of link.remote.waiting()) break;
  for await (const _ of link.remote.readable()) break;
  assertEquals(await link.remote.take(upload.count()), 0);
  await until(() => stopped.length === 2 && upload.isStopped);
});

test("a stream's error comes after its items, and crosses like any other", async () => {
  async function* failing(error: Error) {
    yield* [1, 2];
    throw error;
  }
  await using link = await served({
    refuse: () => failing(new RpcError("no more", { code: "empty" })),
    crash: () => failing(new Error("password")),
    unsendable: () => from([1, 2, () => 3]),
    drain: (items: AsyncIterable<number>) =>
      Array.fromAsync(items).catch((e) => Promise.reject(new RpcError(e.message))),
    plain: () => 1,
  });
  const { remote } = link;
  const cases = [[remote.refuse, "no more"], [remote.crash, "Internal"], [
    remote.unsendable,
    "item",
  ]] as const;
  for (const [open, reason] of cases) {
    const seen: unknown[] = [];
    await assertRejects(
      async () => {
        for await (const item of open()) seen.push(item);
      },
      RpcError,
      reason,
    );
    assertEquals(seen, [1, 2]);
  }
  await assertRejects(() => remote.drain(failing(new RangeError("ours"))), RangeError, "ours");
  await assertRejects(() => Array.fromAsync(remote.plain() as never), TypeError, "no stream");
  assertEquals(link.errors.map(({ message }) => message), ["password"]);
});

test("the default deadline covers opening a stream, and a signal its whole life", async () => {
  const source = counter();
  async function* slow() {
    yield await sleep(150).then(() => 1);
  }
  const endpoint = {
    slow,
    count: source.count,
    drain: (s: AsyncIterable<number>) => Array.fromAsync(s),
  };
  await using link = await served(endpoint, { conf: { "spark.rpc.askTimeout": "100ms" } });
  assertEquals(
    await Promise.all([Array.fromAsync(link.remote.slow()), link.remote.drain(slow())]),
    [[1], [1]],
  );
  const controller = new AbortController();
  await assertRejects(
    async () => {
      for await (const _ of withOptions(link.remote, controller).count()) {
        controller.abort(
          new Error("enough"),
        );
      }
    },
    Error,
    "enough",
  );
  await until(() => source.isStopped);
});

test("a connection that ends fails its streams, and stops their producers", async () => {
  const source = counter();
  await using link = await served({ count: source.count });
  await assertRejects(async () => {
    for await (const n of link.remote.count()) if (n === 1000) link.server.close();
  }, ConnectionError);
  await until(() => source.isStopped);
});

test("a signal ends a stream even when all of it has arrived", async () => {
  await using link = await served({ count: () => from(range(20)) });
  const controller = new AbortController();
  await assertRejects(
    async () => {
      for await (const _ of withOptions(link.remote, controller).count()) {
        await sleep(5).then(() => controller.abort(new Error("enough")));
      }
    },
    Error,
    "enough",
  );
});

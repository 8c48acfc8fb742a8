import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import {
  BlockTransferService,
  decodeBlockMessage,
  encodeBlockMessage,
  probe,
  RpcError,
} from "../../mod.ts";
import { type BlockMessage, ShuffleService } from "../../mod.ts";
import { BlockFile } from "../../shuffle/block_file.ts";
import { BlockReader } from "../../shuffle/block_reader.ts";
import { MAX_OPEN_OUTPUTS } from "../../shuffle/map_outputs.ts";
import { pathOf } from "../../shuffle/paths.ts";
import { toSource } from "../../transport/payload.ts";
import { assertFails, assertObservable, start } from "../cli/helpers.ts";
import { bytes, contextOf, pattern, test, until } from "../helpers.ts";
import { SASL } from "../security/helpers.ts";
import { collect, longs, running, testService, writeBlockFile, writeMapOutput } from "./helpers.ts";

const chunk = (id: string, size = 1) => ({ id, size });
const OPEN = { type: "OpenBlocks", appId: "app", execId: "1", blockIds: ["rdd_1_1"] } as const;

testService(
  "blocks of every size arrive whole, as chunks and as streams, many at once",
  async () => {
    await using it = await running();
    const parts = [0, 1, 65_536, 300_000, 2 ** 20, 2_300_000].map((size, i) => pattern(size, i));
    await writeMapOutput(it.dirs, 7, parts);
    await writeBlockFile(it.dirs, "rdd_1_2", parts[3]);
    const ids = [...parts.keys()].map((i) => `shuffle_0_7_${i}`).concat(
      "rdd_1_2",
      "shuffle_0_7_0_2",
    );
    const expected = [...parts, parts[3], parts[1]].map((part) => part.toBase64());
    for (
      const got of await Promise.all(
        [ids, ids.map((id) => chunk(id))].map((all) => it.fetch(...all)),
      )
    ) {
      assert(got.every((part, i) => part.toBase64() === expected[i]) && got.length === ids.length);
    }
    const small = Array.from({ length: 3000 }, (_, i) => pattern(700, i));
    await writeMapOutput(it.dirs, 8, small);
    const got = await it.fetch(...small.map((_, i) => chunk(`shuffle_0_8_${i}`)));
    assertEquals(got.map((part) => part.toHex()), small.map((part) => part.toHex()));
    assertEquals([it.service.metrics.blocks, it.service.metrics.openStreams, it.errors], [
      3016,
      0,
      [],
    ]);
  },
);

testService("a missing, short or corrupt file fails its chunk and no other", async () => {
  await using it = await running();
  const parts = [bytes("aa"), bytes("bbb")];
  const damages: [RegExp, (files: { index: string; data: string }) => Promise<void>][] = [
    [/Failed to open file: .*index/, ({ index }) => Deno.remove(index)],
    [/Failed to open file: .*data/, ({ data }) => Deno.remove(data)],
    [/has 4 bytes, and its index says 5/, ({ data }) => Deno.truncate(data, 4)],
    [/has 9 bytes, and its index says 5/, ({ data }) => Deno.truncate(data, 9)],
    [/23 bytes are no index/, ({ index }) => Deno.truncate(index, 23)],
    [
      /offset 2 is 5, which is out of order/,
      ({ index }) => Deno.writeFile(index, longs([0, 7, 5])),
    ],
    [/offset 0 is 1/, ({ index }) => Deno.writeFile(index, longs([1, 2, 5]))],
    [/offset 1 is -1/, ({ index }) => Deno.writeFile(index, longs([0, -1, 5]))],
  ];
  await writeMapOutput(it.dirs, 99, parts);
  await using raw = await contextOf().createClient(it.service);
  for (const [i, [message, damage]] of damages.entries()) {
    await damage(await writeMapOutput(it.dirs, i, parts));
    const open = encodeBlockMessage({ ...OPEN, blockIds: [`shuffle_0_${i}_1`, "shuffle_0_99_1"] });
    const { streamId } = decodeBlockMessage(await raw.sendRpc(open)) as BlockMessage<
      "StreamHandle"
    >;
    assertMatch(
      (await assertRejects(() => raw.fetchChunk(streamId, 0), RpcError)).message,
      message,
    );
    assertEquals(await raw.fetchChunk(streamId, 1), parts[1]);
  }
  const { data } = await writeMapOutput(it.dirs, 50, [bytes("aa"), pattern(1_100_000)]);
  await it.fetch("shuffle_0_50_0");
  await Deno.truncate(data, 1);
  for (const id of ["shuffle_0_50_0", "shuffle_0_50_1"]) {
    await assertRejects(() => it.fetch(id), RpcError, id);
  }
});

testService(
  "the cache is bounded, keeps an index with its own data, and soon lets go",
  async () => {
    await using it = await running();
    const maps = Array.from({ length: MAX_OPEN_OUTPUTS + 20 }, (_, i) => i);
    await Promise.all(maps.map((i) => writeMapOutput(it.dirs, i, [bytes("old"), bytes(`${i}`)])));
    assertEquals(
      await it.fetch(...maps.map((i) => chunk(`shuffle_0_${i}_1`))),
      maps.map((i) => bytes(`${i}`)),
    );
    assert(it.service.metrics.openOutputs <= MAX_OPEN_OUTPUTS);
    await writeMapOutput(it.dirs, 0, [bytes("n"), bytes("new")]);
    assertMatch(new TextDecoder().decode((await it.fetch("shuffle_0_0_1"))[0]), /^(0|new)$/);
    await until(() => it.service.metrics.openOutputs === 0);
    assertEquals(await it.fetch("shuffle_0_0_1"), [bytes("new")]);
    assertEquals(
      await it.client.removeBlocks(it.service, "1", ["shuffle_0_0_0.data", "rdd_9_9"]),
      1,
    );
    await assertRejects(() => it.fetch("shuffle_0_0_1"), RpcError, "Failed to open");
  },
);

testService("nothing outside the root is read, removed or created", async () => {
  for (const conf of [{}, SASL]) {
    await using it = await running(conf);
    const { client, service, outside, root } = it;
    const foreign = { localDirs: [`${outside}/root-other`], subDirsPerLocalDir: 1 };
    const marker = await writeBlockFile(foreign, "rdd_1_1", bytes("marker"));
    await Deno.symlink(foreign.localDirs[0], `${root}/link`);
    for (
      const dir of [foreign.localDirs[0], `${root}/link`, `${root}/../root-other`, `${root}/none`]
    ) {
      await assertRejects(
        () => client.registerExecutor(service, "2", { ...foreign, localDirs: [dir] }),
        RpcError,
        "within its roots",
      );
    }
    await using climber = new BlockTransferService({ appId: "../x", conf });
    await assertRejects(() => climber.registerExecutor(service, "1", it.dirs), RpcError, "an id");
    for (const name of ["../../../root-other/00/rdd_1_1", marker, "..", "a\\b", ""]) {
      await assertRejects(() => it.fetch(name), RpcError, "block id format");
      await assertRejects(
        () => client.removeBlocks(service, "1", [name]),
        RpcError,
        "block id format",
      );
    }
    // Links made after the registration: in place of a subdirectory, and of a file.
    const sub = pathOf(it.dirs, "rdd_1_1").replace(/\/[^/]+$/, "");
    for (
      const [target, link] of [[`${foreign.localDirs[0]}/00`, sub], [marker, `${sub}/rdd_1_1`]]
    ) {
      await Deno.symlink(target, link);
      await assertRejects(() => it.fetch("rdd_1_1"), RpcError, "not found");
      assertEquals(await client.removeBlocks(service, "1", ["rdd_1_1"]), 0);
      await Deno.remove(link);
      await Deno.mkdir(sub, { recursive: true });
    }
    assertEquals(await Deno.readTextFile(marker), "marker");
    assertEquals([...Deno.readDirSync(outside)].map(({ name }) => name).sort(), [
      "root",
      "root-other",
    ]);
  }
});

testService("an authenticated application reaches only its own blocks", async () => {
  await using it = await running(SASL);
  await writeBlockFile(it.dirs, "rdd_1_1", bytes("mine"));
  const context = contextOf({}, SASL);
  await using owner = await context.createClient(it.service, { appId: "app" });
  await using other = await context.createClient(it.service, { appId: "other" });
  for (const type of ["OpenBlocks", "RemoveBlocks"] as const) {
    await assertRejects(
      () => other.sendRpc(encodeBlockMessage({ ...OPEN, type })),
      RpcError,
      "not authorized",
    );
  }
  const handle = decodeBlockMessage(await owner.sendRpc(encodeBlockMessage(OPEN))) as BlockMessage<
    "StreamHandle"
  >;
  await assertRejects(() => other.fetchChunk(handle.streamId, 0), RpcError, "not available");
  await using squatter = new BlockTransferService({ appId: "other", conf: SASL });
  await assertRejects(
    () => squatter.registerExecutor(it.service, "1", it.dirs),
    RpcError,
    "another application",
  );
  assertEquals(await probe(it.service, { conf: SASL }), "shuffle service");
  assertEquals(it.service.metrics.openStreams, 1);
  await owner.close();
  await until(() => it.service.metrics.openStreams === 0);
});

testService(
  "a restart keeps what was acknowledged, and drops executors that are gone",
  async () => {
    await using it = await running();
    const state = `${it.root}/flintwire-shuffle-state`;
    const [{ name }] = Deno.readDirSync(state);
    const stored = await Deno.readTextFile(`${state}/${name}`);
    const { localDirs } = it.dirs;
    assertEquals(JSON.parse(stored), {
      format: 1,
      appId: "app",
      execId: "1",
      subDirsPerLocalDir: 4,
      localDirs,
      givenDirs: localDirs,
    });
    await writeBlockFile(it.dirs, "rdd_1_1", bytes("kept"));
    await Deno.mkdir(`${it.root}/gone`);
    await it.client.registerExecutor(it.service, "2", {
      ...it.dirs,
      localDirs: [`${it.root}/gone`],
    });
    await Deno.remove(`${it.root}/gone`);
    const damaged = `${state}/${"0".repeat(64)}.json`;
    for (const torn of [`${state}/${name}.new`, damaged]) {
      await Deno.writeTextFile(
        torn,
        stored.slice(0, 30),
      );
    }
    const roots = [`${it.outside}/new-disk`, it.root];
    await Deno.mkdir(roots[0]);
    await using again = await ShuffleService.start({ ...it.options, roots });
    assertEquals(await collect(it.client.fetchBlocks(again, "1", ["rdd_1_1"])), [[
      "rdd_1_1",
      bytes("kept"),
    ]]);
    assertEquals([again.metrics.executors, [...Deno.readDirSync(state)].length], [1, 2]);
    assertMatch(`${it.errors}`, /0\.json, which is damaged/);
    await Deno.writeTextFile(damaged, '{"format":2}');
    await assertRejects(() => ShuffleService.start(it.options), Error, "its format is 2");
  },
);

test.process("the command checks its options, survives SIGKILL, and has health and metrics", async () => {
  await using it = await running();
  const [host, root] = [["shuffle-service", "--host", "127.0.0.1"], ["--root", it.root]];
  await Promise.all([
    assertFails(["shuffle-service", ...root], 2, /--host is missing/),
    assertFails([...host, ...root, "--root", `${it.root}/none`], 2, /none as a root/),
    assertFails(
      [...host, ...root, "-c", `spark.shuffle.service.port=${it.service.port}`],
      1,
      /Cannot listen/,
    ),
  ]);
  const command = [
    ...host,
    ...root,
    "--port",
    "0",
    "--http-port",
    "0",
    "--state",
    `${it.outside}/state`,
  ];
  {
    await using killed = start(...command);
    await it.client.registerExecutor({ port: await killed.port() }, "5", it.dirs);
  }
  await using service = start(...command);
  const [port, httpPort] = [await service.port(), await service.port()];
  await writeBlockFile(it.dirs, "rdd_1_1", bytes("kept"));
  assertEquals(await collect(it.client.fetchBlocks({ port }, "5", ["rdd_1_1"])), [[
    "rdd_1_1",
    bytes("kept"),
  ]]);
  await assertObservable(httpPort, /^# TYPE (flintwire_shuffle_bytes_total) counter\n\1 4$/m);
});

testService("lists of blocks are bounded, and an empty one holds nothing", async () => {
  await using it = await running();
  await using raw = await contextOf().createClient(it.service);
  const open = (count: number) =>
    raw.sendRpc(
      encodeBlockMessage({
        ...OPEN,
        type: "FetchShuffleBlocks",
        shuffleId: 0,
        mapIds: [1n],
        reduceIds: [Array(count).fill(0)],
        batchFetchEnabled: false,
      }),
    );
  await Promise.all([open(0), open(2 ** 20)]);
  await assertRejects(() => open(1), RpcError, "chunks in all");
  await assertRejects(() => raw.sendRpc(new Uint8Array(2 ** 23 + 1)), RpcError, "fewer blocks");
  assertEquals(it.service.metrics.openStreams, 1);
});

testService("blocks stay exact when slow readers have taken every buffer", async () => {
  await using it = await running();
  const content = pattern(600_040);
  using file = new BlockFile(await writeBlockFile(it.dirs, "rdd_1_1", content));
  const reader = new BlockReader();
  const blocks = Array.from({ length: 40 }, (_, offset) => reader.read(file, offset, 600_000));
  assertEquals(blocks.filter((block) => block instanceof Uint8Array).length, 32);
  for (const [offset, block] of blocks.entries()) {
    const source = toSource(block);
    const got = await new Response(source.stream()).bytes();
    assert(got.toBase64() === content.subarray(offset, offset + 600_000).toBase64());
    if (block instanceof Uint8Array) reader.release(block);
    else source.close!();
  }
  assert(reader.read(file, 0, 600_000) instanceof Uint8Array);
});

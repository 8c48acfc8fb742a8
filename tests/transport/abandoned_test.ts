import { assertEquals, assertRejects } from "@std/assert";
import { RpcError, StreamManager } from "../../mod.ts";
import { bytes, connected, test } from "../helpers.ts";

test("a chunk stream that its owner has left for twenty minutes is freed, and a slow one is not", async () => {
  const streamManager = new StreamManager();
  using link = connected({ streamManager }, { "spark.rpc.io.connectionTimeout": "0" });
  const open = () =>
    streamManager.registerChunks([bytes("a"), bytes("b"), bytes("c")], { owner: link.server });
  const [abandoned, slow] = [open(), open()];
  const now = performance.now.bind(performance);
  using restore = new DisposableStack();
  restore.defer(() => void Reflect.deleteProperty(performance, "now"));
  for (const round of [0, 1]) {
    performance.now = () => now() + (round + 1) * 601_000;
    open();
    await link.client.fetchChunk(slow, round);
  }
  await assertRejects(() => link.client.fetchChunk(abandoned, 0), RpcError, "is closed");
  assertEquals(await link.client.fetchChunk(slow, 2), bytes("c"));
});

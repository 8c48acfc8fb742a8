// One script of requests, run from Spark's client to our server and from our client to Spark's.

import { assertEquals, assertMatch } from "@std/assert";
import { toArrayBuffer } from "@std/streams";
import { openFile, RpcError, type RpcHandler, StreamManager } from "../../mod.ts";
import type { TransportClient } from "../../mod.ts";
import { bytes, contextOf, echo, pattern, tempDir, test, text } from "../helpers.ts";
import { Child, CLI, run } from "../process.ts";
import { compile, JVM_FLAGS, SPARK_3, SPARK_4 } from "./spark.ts";

const DATA = pattern(5_000_011);

/** Short bodies as text, and long ones as their SHA-256. */
async function show(body: Uint8Array<ArrayBuffer> | ReadableStream<Uint8Array>): Promise<string> {
  if (!(body instanceof Uint8Array)) return show(new Uint8Array(await toArrayBuffer(body)));
  if (body.length < 100) return text(body);
  return new Uint8Array(await crypto.subtle.digest("SHA-256", body)).toHex();
}

async function runScript(ask: (request: string) => Promise<string>) {
  const digest = await show(DATA);
  assertEquals(await ask("rpc héllo 世界"), "héllo 世界");
  assertEquals(await ask("rpc "), "");
  assertEquals(await ask("rpc-file "), digest);
  assertMatch(await ask("rpc fail"), /^failed: .*as asked/);
  assertEquals(await ask("rpc call-back"), "called back");
  assertEquals([await ask("send one way"), await ask("rpc last")], ["sent", "one way"]);

  const id = await ask("rpc open");
  assertMatch(await ask(`chunk ${id}_1`), /out-of-order chunk index 1 \(expected 0\)/);
  assertEquals(await ask(`chunk ${id}_0`), "0 ");
  assertEquals(await ask(`chunk ${id}_1`), `1 ${digest}`);
  assertEquals(await ask(`stream ${id}_2`), digest);
  assertMatch(await ask(`chunk ${id}_3`), /^failed: .*(is closed|Unknown stream ID)/);

  assertEquals(await ask("stream /files/data"), digest);
  assertEquals(await ask("stream /files/none"), "failed: Stream '/files/none' was not found.");
  assertEquals(await ask("meta app-1"), "123 app-1");
  assertEquals(await ask("upload data"), digest);
  // Spark hangs up right after its refusal, and the reset may overtake the reason.
  assertMatch(await ask("upload fail"), /^failed: .*(as asked|closed)/);
}

function ourHandler(directory: string): RpcHandler {
  const streamManager = new StreamManager();
  streamManager.registerDirectory("/files", directory);
  let lastOneWay = bytes("");
  return {
    streamManager,
    receiveOneWay: (body) => lastOneWay = body,
    async receive(body, owner) {
      const what = await show(body);
      if (what === "fail") throw new RpcError("as asked", { code: "asked" });
      if (what === "call-back") return owner.sendRpc(bytes("called back"));
      if (what !== "open") return what === "last" ? lastOneWay : body;
      const chunks = [bytes(""), await openFile(`${directory}/data`), DATA];
      return bytes(`${streamManager.registerChunks(chunks, { owner })}`);
    },
    async receiveStream(meta, data) {
      if (text(meta) === "fail") throw new RpcError("as asked");
      return bytes(await show(data));
    },
    receiveMergedBlockMeta: ({ appId, shuffleId, shuffleMergeId, reduceId }) => ({
      numChunks: shuffleId * 100 + shuffleMergeId * 10 + reduceId,
      body: bytes(appId),
    }),
  };
}

async function ourRequest(client: TransportClient, line: string): Promise<string> {
  const [, kind, what] = /^(\S+) (.*)$/.exec(line)!;
  if (kind === "rpc") return show(await client.sendRpc(bytes(what)));
  if (kind === "rpc-file") return show(await client.sendRpc(DATA));
  if (kind === "send") return client.send(bytes(what)).then(() => "sent");
  if (kind === "stream") return show(await client.stream(what));
  if (kind === "upload") return show(await client.uploadStream(bytes(what), DATA));
  if (kind === "chunk") {
    const [id, index] = what.split("_");
    return `${index} ${await show(await client.fetchChunk(BigInt(id), Number(index)))}`;
  }
  const block = { appId: what, shuffleId: 1, shuffleMergeId: 2, reduceId: 3 };
  const { numChunks, body } = await client.fetchMergedBlockMeta(block);
  return `${numChunks} ${text(body)}`;
}

for (const version of [SPARK_3, SPARK_4]) {
  const classPath = await compile(version, "tests/interop/TransportPeer.java");
  const flags = [...JVM_FLAGS, "-Dfile.encoding=UTF-8", "-cp", classPath, "TransportPeer"];

  const withSpark = (
    name: string,
    body: (path: string, java: (...args: string[]) => Child) => Promise<void>,
  ) =>
    test(`Spark ${version}: ${name}`, async () => {
      await using dir = await tempDir();
      await Deno.writeFile(`${dir.path}/data`, DATA);
      const java = (role: string, ...args: string[]) =>
        new Child("java", [...flags, role, `${dir.path}/data`, ...args]);
      await body(dir.path, java);
    });

  withSpark("its client makes every kind of request of our server", async (directory, java) => {
    const context = contextOf(ourHandler(directory));
    await using server = await context.createServer();
    await using spark = java("client", `${server.port}`);
    await runScript((line) => spark.ask(line));
    assertEquals(context.errors.filter(({ name }) => name !== "ConnectionError"), []);
  });

  withSpark("our client makes every kind of request of its server", async (_, java) => {
    await using spark = java("serve");
    await using client = await contextOf(echo).createClient({ port: await spark.port() });
    const bodies = Array.from({ length: 5000 }, (_, i) => pattern(100 + i, i));
    assertEquals(await Promise.all(bodies.map((body) => client.sendRpc(body))), bodies);
    await runScript((line) =>
      ourRequest(client, line).catch((error) => `failed: ${error.message}`)
    );
  });

  withSpark("its client talks to the serve command", async (directory, java) => {
    await using serve = new Child(Deno.execPath(), [...CLI, "serve", "--files", directory]);
    await using spark = java("client", `${await serve.port()}`);
    assertEquals(await spark.ask("rpc hello"), "hello");
    assertEquals(await spark.ask("stream /files/data"), await show(DATA));
  });

  withSpark("the call and get commands talk to its server", async (_, java) => {
    await using spark = java("serve");
    const url = `spark://127.0.0.1:${await spark.port()}`;
    const cli = (...args: string[]) => run(Deno.execPath(), [...CLI, ...args]);
    assertEquals((await cli("call", url, "hello")).stdout, "hello");
    assertEquals((await cli("get", `${url}/files/data`)).bytes, DATA);
    const failure = "flintwire: java.lang.IllegalStateException: as asked\n";
    assertEquals((await cli("call", url, "fail")).stderr, failure);
  });
}

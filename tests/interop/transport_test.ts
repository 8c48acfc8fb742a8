// One script of requests, run from Spark's client to our server and from our client to Spark's.

import { assertEquals, assertMatch, assertRejects } from "@std/assert";
import { toArrayBuffer } from "@std/streams";
import { openFile, RpcError, type RpcHandler, StreamManager } from "../../mod.ts";
import type { TransportClient } from "../../mod.ts";
import { bytes, contextOf, echo, pattern, tempDir, test, text } from "../helpers.ts";
import { cli } from "../cli/helpers.ts";
import { Child, CLI } from "../process.ts";
import { CTR, FALLBACK, GCM, SASL, TLS, V2 } from "../security/helpers.ts";
import { asProperties, compile, JVM_FLAGS, SPARK_3, SPARK_4 } from "./spark.ts";

const DATA = pattern(5_000_011);

/** Short bodies as text, and long ones as their SHA-256. */
async function show(body: Uint8Array<ArrayBuffer> | ReadableStream<Uint8Array>): Promise<string> {
  if (!(body instanceof Uint8Array)) return show(new Uint8Array(await toArrayBuffer(body)));
  if (body.length < 100) return text(body);
  return new Uint8Array(await crypto.subtle.digest("SHA-256", body)).toHex();
}

async function runScript(ask: (request: string) => Promise<string>, identity: string) {
  const digest = await show(DATA);
  assertEquals(await ask("rpc who"), identity);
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
      if (what === "who") return bytes(`${owner.identity ?? null}`);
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

/** Spark wants either a key store or this, before it looks at PEM files. */
const SPARK_TLS = { ...TLS, "spark.ssl.rpc.openSslEnabled": true };

const MODES: Record<string, Record<string, string | number | boolean>> = {
  "plain": {},
  "SASL": SASL,
  "SASL with a 64-character secret": { "spark.authenticate.secret": "0123456789abcdef".repeat(4) },
  "AES v1 with CTR": CTR,
  "AES v2 with CTR": { ...CTR, ...V2 },
  "AES v1 with GCM": GCM,
  "AES v2 with GCM": { ...GCM, ...V2 },
  "TLS": SPARK_TLS,
  "TLS with SASL": { ...SPARK_TLS, ...SASL },
};

async function withData() {
  const dir = await tempDir();
  await Deno.writeFile(`${dir.path}/data`, DATA);
  return dir;
}

for (const version of [SPARK_3, SPARK_4]) {
  const classPath = await compile(version, [
    "tests/interop/TransportPeer.java",
    "tests/interop/Peers.java",
  ]);
  const java = (conf: object, role: string, directory: string, ...args: string[]) =>
    new Child("java", [
      ...[...JVM_FLAGS, "-Dfile.encoding=UTF-8", ...asProperties(conf), "-cp", classPath],
      ...["TransportPeer", role, `${directory}/data`, ...args],
    ]);

  for (const [mode, conf] of Object.entries(MODES)) {
    if (mode.startsWith("TLS") && version === SPARK_3) continue; // It has none.
    const identity = conf["spark.authenticate.secret"] ? "app-1" : "null";

    test(`Spark ${version}, ${mode}: its client makes every request of our server`, async () => {
      await using dir = await withData();
      const context = contextOf(ourHandler(dir.path), conf);
      await using server = await context.createServer();
      await using spark = java(conf, "client", dir.path, `${server.port}`);
      await runScript((line) => spark.ask(line), identity);
      assertEquals(context.errors.filter(({ name }) => name !== "ConnectionError"), []);
    });

    test(`Spark ${version}, ${mode}: our client makes every request of its server`, async () => {
      await using dir = await withData();
      await using spark = java(conf, "serve", dir.path);
      const address = { port: await spark.port() };
      await using client = await contextOf(echo, conf).createClient(address, { appId: "app-1" });
      const bodies = Array.from({ length: 2000 }, (_, i) => pattern(100 + i, i));
      assertEquals(await Promise.all(bodies.map((body) => client.sendRpc(body))), bodies);
      const ask = (line: string) =>
        ourRequest(client, line).catch((error) => `failed: ${error.message}`);
      await runScript(ask, identity);
    });
  }

  test(`Spark ${version}: a mismatch with its server names the setting to check`, async () => {
    await using dir = await withData();
    await using aes = java(CTR, "serve", dir.path);
    await using sasl = java(SASL, "serve", dir.path);
    const [aesPort, saslPort] = [await aes.port(), await sasl.port()];
    const call = async (conf: typeof MODES[string], port: number) => {
      await using client = await contextOf({}, conf).createClient({ port });
      return await client.sendRpc(bytes("hi"), { timeoutMs: 20_000 });
    };
    const wrong = { "spark.authenticate.secret": "wrong" };
    await assertRejects(
      () => call({ ...SASL, ...wrong }, saslPort),
      Error,
      "check spark.authenticate.secret",
    );
    await assertRejects(
      () => call({ ...CTR, ...wrong }, aesPort),
      Error,
      "check spark.authenticate.secret",
    );
    await assertRejects(() => call({ ...CTR, ...V2 }, aesPort), Error, "authEngineVersion");
    await assertRejects(() => call(CTR, saslPort), Error, "spark.network.crypto.enabled");
    assertEquals(await call({ ...CTR, ...FALLBACK }, saslPort), bytes("hi"));
  });

  test(`Spark ${version}: its client talks to the serve command`, async () => {
    await using dir = await withData();
    await using serve = new Child(Deno.execPath(), [...CLI, "serve", "--files", dir.path]);
    await using spark = java({}, "client", dir.path, `${await serve.port()}`);
    assertEquals(await spark.ask("rpc hello"), "hello");
    assertEquals(await spark.ask("stream /files/data"), await show(DATA));
  });

  test(`Spark ${version}: the call and get commands talk to its server`, async () => {
    await using dir = await withData();
    await using spark = java({}, "serve", dir.path);
    const url = `spark://127.0.0.1:${await spark.port()}`;
    assertEquals((await cli(["call", url, "hello"])).stdout, "hello");
    assertEquals((await cli(["get", `${url}/files/data`])).bytes, DATA);
    const failure = "flintwire: java.lang.IllegalStateException: as asked\n";
    assertEquals((await cli(["call", url, "fail"])).stderr, failure);
  });
}

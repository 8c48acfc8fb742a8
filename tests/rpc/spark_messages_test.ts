// deno-lint-ignore-file no-explicit-any

import { assert, assertEquals, assertRejects, assertThrows } from "@std/assert";
import { decodeHex, encodeHex } from "@std/encoding";
import { toText } from "@std/streams";
import { ask, memoryPair, probe, ProtocolError, RpcEnv, RpcError, send } from "../../mod.ts";
import { ByteReader } from "../../protocol/byte_reader.ts";
import { readJava } from "../../protocol/java/read.ts";
import { JavaRecord } from "../../protocol/java/write.ts";
import { decodeEnvelope, encodeEnvelope } from "../../protocol/spark/envelope.ts";
import { encodeSparkReply } from "../../rpc/spark_messages.ts";
import { contextOf, echo, seeded, sleep, tempDir, test } from "../helpers.ts";
import vectors from "../vectors/spark-rpc-env.json" with { type: "json" };

const read = (bytes: Uint8Array): any => readJava(new ByteReader().reset(bytes));
const recorded = (name: string) => vectors.asks.find((ask) => ask.name.startsWith(name))!;
const CHECK = "org.apache.spark.rpc.netty.RpcEndpointVerifier$CheckExistence";

test("envelopes and values are written as the JVM writes them", () => {
  const contents = [
    new JavaRecord(CHECK, 5378738997755484868n, "name", "Master"),
    undefined,
    "hi",
    null,
  ];
  for (const [i, { sender, receiver, endpoint, hex }] of vectors.envelopes.entries()) {
    const { content: _, ...head } = decodeEnvelope(decodeHex(hex));
    assertEquals(head, { sender, receiver, endpoint });
    if (contents[i] === undefined) continue;
    assertEquals(encodeHex(encodeEnvelope({ ...head, content: contents[i] })), hex);
  }
  const values = { "Boolean true": true, "Boolean false": false, "String": "hé", "null": null };
  for (const [name, value] of Object.entries(values)) {
    const { hex } = vectors.values.find((vector) => vector.name === name)!;
    assertEquals([encodeHex(encodeSparkReply(value)), read(decodeHex(hex))], [hex, value]);
  }
});

test("every recorded answer of a Master can be read, and a damaged one fails cleanly", () => {
  const random = seeded(3);
  for (const { replyHex, expect, name } of vectors.asks.filter((ask) => ask.replyHex)) {
    const bytes = decodeHex(replyHex!);
    const answer = read(bytes);
    const { fields } = answer.fields?.get("e") ?? answer;
    if (!fields) assertEquals(answer, expect);
    for (const [key, value] of Object.entries(expect!)) {
      if (typeof fields.get(key) !== "object") {
        assertEquals(fields.get(key), value, `${name}: ${key}`);
      }
    }
    assertThrows(() => read(bytes.subarray(0, random(bytes.length))), ProtocolError);
    for (let i = 0; i < 100; i++) {
      try {
        read(bytes.with(random(bytes.length), random(256)));
      } catch (error) {
        assert(error instanceof ProtocolError, `${name}: ${error}`);
      }
    }
  }
});

test("an environment answers a JVM's recorded asks as Spark did", async () => {
  await using env = await RpcEnv.create();
  env.setupEndpoint("Master", {});
  const [near, far] = memoryPair();
  env.accept(far);
  await using jvm = contextOf().initializePipeline(near);
  for (
    const { requestHex, replyHex } of ["CheckExistence(Master)", "CheckExistence(nope)"].map(
      recorded,
    )
  ) {
    assertEquals(encodeHex(await jvm.sendRpc(decodeHex(requestHex))), replyHex);
  }
  await assertRejects(
    () => jvm.sendRpc(decodeHex(recorded("unknown").requestHex)),
    RpcError,
    "Could not find nope.",
  );
  await assertRejects(() => jvm.sendRpc(Uint8Array.of(9)), RpcError, "no Spark envelope");
});

test("a JVM gets nothing but Spark's own envelopes, with the version that it asks for", async () => {
  const heard: unknown[] = [];
  const [near, far] = memoryPair();
  await using _jvm = contextOf({
    receive(body) {
      const { content }: any = decodeEnvelope(body);
      if (content.className !== CHECK) {
        return heard.push(content), decodeHex(recorded("message the").replyHex!);
      }
      if (!encodeHex(body).includes("000000000000002a")) {
        throw new RpcError("local class serialVersionUID = 42");
      }
      return encodeSparkReply(content.fields.get("name") === "Master");
    },
  }).initializePipeline(far);
  await using env = await RpcEnv.create({ conf: { "spark.flintwire.pingInterval": "1ms" } });
  const master = await env.setupEndpointRef(near, { name: "Master" });
  await sleep(10);
  await send(master, true);
  await assertRejects(() => ask(master, "hi"), RpcError, "SparkException: Unsupported message");
  await assertRejects(() => ask(master, 1), TypeError, "a string, a boolean");
  await assertRejects(() => master.add(), RpcError, "takes only ask and send");
  assertEquals(heard, [true, "hi"]);
});

test("files are served at Spark's URLs, and downloaded on a connection of their own", async () => {
  await using dir = await tempDir();
  await Deno.writeTextFile(`${dir.path}/a b#.txt`, "hi");
  await using env = await RpcEnv.create({ port: 0 });
  const { fileServer } = env;
  const file = `${dir.path}/a b#.txt`;
  const urls = [
    fileServer.addFile(file),
    fileServer.addJar(file),
    `${fileServer.addDirectory("x", dir.path)}/a%20b%23.txt`,
  ];
  assertEquals(
    urls,
    ["files", "jars", "x"].map((folder) => `${env.address}/${folder}/a%20b%23.txt`),
  );
  for (const url of urls) assertEquals(await toText(await env.openChannel(url)), "hi");
  await assertRejects(
    () => env.openChannel(`${env.address}/jars/none.jar`),
    RpcError,
    "was not found",
  );
}, ["net", "read", "write"]);

test.net("probe() tells what answers, or why nothing does", async () => {
  await using env = await RpcEnv.create({ port: 0 });
  await using echoing = await contextOf(echo).createServer();
  await using refusing = await contextOf().createServer();
  env.setupEndpoint("it", {});
  assertEquals([await probe(env.address, { endpoint: "it" }), await probe(echoing)], [
    "endpoints",
    "echo",
  ]);
  await assertRejects(() => probe(env.address, { endpoint: "no" }), RpcError, "Could not find no.");
  await assertRejects(() => probe(refusing), RpcError, "does not take RPCs");
});

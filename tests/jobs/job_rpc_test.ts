import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { decodeHex, encodeHex } from "@std/encoding";
import { acceptJobPeer, type Carrier, classesOf, ConfigError, ConnectionError } from "../../mod.ts";
import { dialJobPeer, JobConf, type JobDispatcher, JobError, JobRpc, Kryo } from "../../mod.ts";
import { memoryPair, RpcError, SparkClient } from "../../mod.ts";
import { under } from "../../protocol/job/classes.ts";
import { readJobFrame } from "../../protocol/job/streams.ts";
import { answerChallenge, digest, makeChallenge } from "../../transport/auth/digest_md5.ts";
import { md5 } from "../../transport/auth/md5.ts";
import { bytes, sleep, test, text, until } from "../helpers.ts";
import sasl from "../vectors/kryo-sasl.json" with { type: "json" };

const kryo = new Kryo(classesOf("hive3"));
const link = (dispatcher: JobDispatcher = {}, settings = {}) => ({
  conf: new JobConf(settings),
  kryo,
  dispatcher,
  onError() {},
});

/** Passes bytes on in small pieces, after a wait. */
function slowed({ readable, writable }: Carrier, wait: () => unknown): Carrier {
  const dribble = new TransformStream<Uint8Array, Uint8Array>({
    async transform(chunk, output) {
      await wait();
      for (let at = 0; at < chunk.length; at += 97) output.enqueue(chunk.slice(at, at + 97));
    },
  });
  return { readable: readable.pipeThrough(dribble), writable };
}

test("md5() gives the digests of RFC 1321", () => {
  assertEquals(encodeHex(md5(bytes(""))), "d41d8cd98f00b204e9800998ecf8427e");
  assertEquals(encodeHex(md5(bytes("abc"))), "900150983cd24fb0d6963f7d28e17f72");
  assertEquals(encodeHex(md5(bytes("1234567890".repeat(8)))), "57edf4a22be3c955ac49da2e2107b67a");
});

test("DIGEST-MD5 says what the JDK says, and refuses SASL's own protection", () => {
  const livy = new Kryo(classesOf("livy"));
  for (const { clientId, secret, frames, ...exchange } of sasl.handshakes) {
    const credentials = {
      username: clientId,
      password: secret,
      realm: "rsc",
      digestUri: "rsc/rsc",
    };
    assertEquals(digest(credentials, exchange, "AUTHENTICATE"), exchange.response);
    assertEquals(digest(credentials, exchange, ""), exchange.rspauth);
    const [, challenge, response, proof] = frames.slice(0, 4)
      .map(({ hex }) =>
        (readJobFrame(decodeHex(hex), livy) as never as { payload: Uint8Array }).payload
      );
    const server = makeChallenge(credentials, exchange.nonce);
    if (exchange.qop !== "auth") {
      assertThrows(() => answerChallenge(credentials, challenge), Error, "auth-conf");
      assertThrows(() => server.check(response), Error, "auth-conf");
      continue;
    }
    const client = answerChallenge(credentials, challenge, exchange.cnonce);
    const ours = [server.challenge, client.response, server.check(response)];
    assertEquals(ours.map(text), [challenge, response, proof].map(text));
    client.verify(proof);
    assertThrows(() => client.verify(bytes("rspauth=")), Error, "could not prove");
    assertThrows(() => makeChallenge(credentials).check(response), Error, "Mismatched");
  }
});

test("both ends make hundreds of calls at once over a slow link", async () => {
  const options = link({ CancelJob: ({ id }) => sleep(id.length % 3).then(() => `re ${id}`) });
  const ends = memoryPair().map((end) =>
    new JobRpc({ carrier: slowed(end, () => sleep(1)) }, options)
  );
  await Promise.all(ends.flatMap((rpc, side) =>
    Array.from({ length: 300 }, async (_, i) => {
      assertEquals(await rpc.call({ $: "CancelJob", id: `${side} ${i}` }), `re ${side} ${i}`);
    })
  ));
  await Promise.all(ends.map((rpc) => rpc.close()));
});

test("a handler's failure is an ERROR, a failed send closes, and then calls reject", async () => {
  const options = link({ CancelJob: () => Promise.reject(new RpcError("no")), EndSession() {} });
  const [near, far] = memoryPair().map((carrier) => new JobRpc({ carrier }, options));
  assertEquals(await near.call({ $: "EndSession" }), null);
  await assertRejects(() => near.call({ $: "CancelJob" }), RpcError, "no");
  await assertRejects(() => near.call({ $: "JobStarted" }), RpcError, "does not take JobStarted");
  await assertRejects(() => near.call({ $: "Nonsense" }), ConnectionError, "no such class");
  await assertRejects(() => near.call({ $: "EndSession" }), ConnectionError);
  await far.closed;
});

test("a class that the peer cannot decode is an ERROR with the reason, then a close", async () => {
  const [a, b] = memoryPair();
  const richer = new Kryo({ ...classesOf("hive3"), ...under("com.example.", { Strange: {} }) });
  const near = new JobRpc({ carrier: a }, { ...link(), kryo: richer });
  const far = new JobRpc({ carrier: b }, link());
  const request = { $: "JobRequest", id: "1", job: { $: "Strange" } };
  await assertRejects(() => near.call(request), RpcError, "unknown class com.example.Strange");
  await Promise.all([near.closed, far.closed]);
});

test("the handshake has its own timeout, apart from the dial's", async () => {
  const options = link({}, {
    "hive.spark.client.connect.timeout": "10",
    "hive.spark.client.server.connect.timeout": "500",
  });
  const [slow, accepting] = memoryPair();
  const silent = assertRejects(() => acceptJobPeer(memoryPair()[0], () => "s", options), Error);
  const [client, server] = await Promise.all([
    dialJobPeer(slowed(slow, () => sleep(30)), { clientId: "me", secret: "s" }, options),
    acceptJobPeer(accepting, () => "s", options),
  ]);
  assertEquals(server.identity, "me");
  await Promise.all([client.close(), server.close()]);
  assertStringIncludes((await silent).message, "500 ms, the handshake timeout");
});

test("a client logs and drops events for unknown jobs, and fails on the driver's Error", async () => {
  const [near, far] = memoryPair();
  const logged: unknown[] = [];
  const [spark, driver] = await Promise.all([
    SparkClient.connect(near, { onError: (error) => logged.push(error) }),
    acceptJobPeer(far, () => "", link({ JobRequest() {}, ReleaseJob() {} })),
  ]);
  const handle = spark.submit("any");
  await until(() => handle.state === "QUEUED");
  assertEquals(await driver.call({ $: "JobStarted", id: "stranger" }), null);
  assertEquals([logged, handle.state], [["Dropped an event for unknown job stranger"], "QUEUED"]);
  driver.notify({ $: "Error", cause: "java.lang.OutOfMemoryError\n\tat a.B.c" });
  await assertRejects(() => handle.result, JobError, "OutOfMemoryError");
  await driver.closed;
});

test("JobConf reads Hive's and Livy's keys, each with its own defaults and units", () => {
  const hive = new JobConf({
    "hive.spark.client.server.connect.timeout": "250",
    "hive.spark.client.future.timeout": "5",
    "hive.spark.client.rpc.server.port": "7000,7002-7003",
    "spark.rpc.io.serverThreads": "3",
  });
  assertEquals(
    [hive.connectTimeoutMs, hive.serverConnectTimeoutMs, hive.futureTimeoutMs, hive.executors],
    [1000, 250, 5000, 3],
  );
  assertEquals(hive.serverPorts, [7000, 7002, 7003]);
  const livy = new JobConf({ "livy.rsc.launcher.port.range": "1~2" }, "livy");
  assertEquals([livy.connectTimeoutMs, livy.serverPorts], [10_000, [1, 2]]);
  assert(/^[0-9a-f]{64}$/.test(livy.newSecret()));
  assertThrows(() => new JobConf({ "hive.spark.client.rpc.sasl.qop": "auth-conf" }), ConfigError);
});

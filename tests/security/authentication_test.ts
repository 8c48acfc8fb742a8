import { assert, assertEquals, assertMatch, assertRejects, assertThrows } from "@std/assert";
import {
  AuthenticationError,
  callContext,
  ConfigError,
  ConnectionError,
  Gateway,
} from "../../mod.ts";
import { memoryPair, RemoteDriver, RpcEnv, SparkClient, StreamManager } from "../../mod.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { encodeAuthMessage, SASL_TAG } from "../../protocol/spark/auth_messages.ts";
import { MAX_HANDSHAKES } from "../../transport/clients.ts";
import { assertFails } from "../cli/helpers.ts";
import {
  bytes,
  contextOf,
  echo,
  FakePeer,
  pattern,
  tempDir,
  test,
  text,
  until,
} from "../helpers.ts";
import { serveHttp } from "../rpc/helpers.ts";
import { CTR, ECHO_OR_WHO, FALLBACK, GCM, SASL, shake, TLS, V2 } from "./helpers.ts";

const MODES = [SASL, CTR, { ...CTR, ...V2 }, GCM, { ...GCM, ...V2 }];
const WHO = new Uint8Array(0);

test("every mode authenticates, names the application, and hides what it should", async () => {
  for (const conf of MODES) {
    const sent: Uint8Array[] = [];
    await using link = await shake(conf, conf, { change: (chunk) => (sent.push(chunk), [chunk]) });
    assertEquals(text(await link.client.sendRpc(WHO)), "app-1");
    await link.client.sendRpc(bytes("attack at dawn"));
    const wire = text(concat(sent));
    assertEquals([wire.includes("attack at dawn"), wire.includes("hunter2")], [
      conf === SASL,
      false,
    ]);
    const bodies = [1, 33_000, 700_001, 5].map((size) => pattern(size, size));
    assertEquals(await Promise.all(bodies.map((body) => link.client.sendRpc(body))), bodies);
  }
});

test("a mismatch fails, and names the setting to check", async () => {
  const wrong = { "spark.authenticate.secret": "hunter3" };
  const cases = [
    [{ ...SASL, ...wrong }, SASL, /check spark.authenticate.secret$/],
    [
      { ...CTR, ...wrong, ...FALLBACK },
      { ...CTR, ...FALLBACK },
      /check spark.authenticate.secret$/,
    ],
    [{}, SASL, /Authentication is required; check spark.authenticate /],
    [SASL, {}, /check spark.authenticate /],
    [CTR, {}, /check spark.authenticate /],
    [CTR, SASL, /spark.network.crypto.enabled/],
    [SASL, CTR, /spark.network.crypto.enabled/],
    ...[[CTR, GCM], [GCM, CTR], [CTR, MODES[2]], [MODES[4], GCM]]
      .map(([a, b]) => [a, b, /crypto.cipher and .authEngineVersion/] as const),
  ] as const;
  for (const [clientConf, serverConf, advice] of cases) {
    const { message } = await assertRejects(async () => {
      await using link = await shake(clientConf, serverConf);
      await link.client.sendRpc(WHO, { timeoutMs: 5000 });
    }, Error);
    assertMatch(message, advice);
    assert(!message.includes("hunter"));
  }
});

test("SASL stands in for AES only where that is set", async () => {
  for (
    const [clientConf, serverConf] of [[{ ...CTR, ...FALLBACK }, SASL], [SASL, {
      ...CTR,
      ...FALLBACK,
    }]]
  ) {
    await using link = await shake(clientConf, serverConf);
    assertEquals(text(await link.client.sendRpc(WHO)), "app-1");
  }
  const insisting = { ...CTR, ...FALLBACK, "spark.network.sasl.serverAlwaysEncrypt": true };
  await assertRejects(() => shake(SASL, insisting), AuthenticationError, "Encryption is required");
});

test("a function gives each application its own secret", async () => {
  const secret = (appId: string) =>
    Promise.resolve(({ "app-1": "hunter2", "app-2": "other" })[appId]);
  for (const conf of [SASL, CTR]) {
    await using _known = await shake(conf, conf, { serverOptions: { secret } });
    for (const appId of ["app-2", "app-3"]) {
      await assertRejects(
        () => shake(conf, conf, { appId, serverOptions: { secret } }),
        AuthenticationError,
        "secret",
      );
    }
  }
});

test("no kind of request is served before, during or after a failed handshake", async () => {
  let served = 0;
  const serve = () => (served++, bytes("data"));
  const streamManager = Object.assign(new StreamManager(), { getChunk: serve, openStream: serve });
  const receiveMergedBlockMeta = () => ({ numChunks: 1, body: serve() });
  const context = contextOf({
    receive: serve,
    receiveStream: serve,
    receiveMergedBlockMeta,
    streamManager,
  }, SASL);
  const sasl = (token: string) =>
    ({
      type: "RpcRequest",
      requestId: 1n,
      body: encodeAuthMessage(SASL_TAG, "a", bytes(token)),
    }) as const;
  const requests = [
    { type: "RpcRequest", requestId: 9n, body: bytes("a") },
    { type: "OneWayMessage", body: bytes("a") },
    { type: "ChunkFetchRequest", streamId: 1n, chunkIndex: 0 },
    { type: "StreamRequest", streamId: "a" },
    { type: "UploadStream", requestId: 9n, meta: bytes(""), byteCount: 0n },
    {
      type: "MergedBlockMetaRequest",
      requestId: 9n,
      appId: "a",
      shuffleId: 0,
      shuffleMergeId: 0,
      reduceId: 0,
    },
  ] as const;
  for (const before of [[], [sasl("")], [sasl(""), sasl('cnonce="c",response=0')]]) {
    for (const request of requests) {
      const [near, far] = memoryPair();
      const refused = assertRejects(() => context.accept(far), AuthenticationError);
      const fake = new FakePeer(near);
      await fake.send(...before, request, request);
      const answers = [];
      for (let answer; (answer = await fake.next());) answers.push(answer.type);
      await Promise.all([fake.writer.close(), refused]);
      assert(
        answers.slice(Math.min(before.length, 1)).every((type) => type.endsWith("Failure")),
        `${answers}`,
      );
    }
  }
  assertEquals(served, 0);
});

test("a flipped or dropped byte under GCM closes the connection, and delivers nothing", async () => {
  for (
    const damage of [
      (c: Uint8Array) => c.with(60, c[60] ^ 1),
      (c: Uint8Array) => concat([c.slice(0, 60), c.slice(61)]),
    ]
  ) {
    const heard: string[] = [];
    let writes = 0;
    const change = (chunk: Uint8Array) => [++writes === 3 ? damage(chunk) : chunk];
    await using link = await shake(GCM, GCM, {
      change,
      handler: { receive: (body) => void heard.push(text(body)) },
    });
    await link.client.sendRpc(bytes("first"));
    await link.client.send(bytes("second, which is damaged"));
    await assertRejects(() => link.client.sendRpc(bytes("third")), ConnectionError);
    await until(() => link.errors.length > 0);
    assertEquals(heard, ["first"]);
    assertMatch(link.errors[0].message, /GCM record/);
  }
});

test("silent connections are dropped, oldest first, and do not lock out a proper client", async () => {
  await using server = await RpcEnv.create({ conf: SASL });
  await using client = await RpcEnv.create({ conf: SASL });
  server.setupEndpoint("it", { who: () => callContext().identity });
  let dropped = 0;
  for (let i = 0; i < MAX_HANDSHAKES + 20; i++) {
    server.accept({
      readable: new ReadableStream({ cancel: () => void dropped++ }),
      writable: new WritableStream(),
    });
  }
  const [near, far] = memoryPair();
  server.accept(far);
  assertEquals(await (await client.setupEndpointRef(near, { name: "it" })).who(), "sparkSaslUser");
  assertEquals(dropped, 21);
});

test("what cannot be honoured fails at once, and says what to use", async () => {
  const cases = [
    [{ "spark.authenticate": true }, /needs a secret/],
    [{ "spark.authenticate.secret": "" }, /needs a secret/],
    [{ "spark.network.crypto.enabled": true }, /needs a secret/],
    [{ ...CTR, "spark.network.crypto.cipher": "AES/CBC/NoPadding" }, /AES\/GCM/],
    [
      { ...SASL, "spark.authenticate.enableSaslEncryption": true },
      /3DES.*use spark.network.crypto.enabled/,
    ],
    [{ ...SASL, "spark.network.sasl.serverAlwaysEncrypt": true }, /3DES/],
    [{ "spark.ssl.rpc.enabled": true, "spark.ssl.keyStore": "a.jks" }, /key stores.*certChain/],
    [
      { "spark.ssl.rpc.enabled": true, "spark.ssl.rpc.trustStore": "a.jks" },
      /key stores.*trustedCerts/,
    ],
  ] as const;
  for (const [conf, advice] of cases) {
    assertMatch(assertThrows(() => contextOf({}, conf), ConfigError).message, advice);
  }
  assertThrows(
    () => contextOf({}, SASL).initializePipeline(memoryPair()[0]),
    ConfigError,
    "no handshake",
  );
  const tlsOnly = contextOf({}, { "spark.ssl.rpc.enabled": true });
  await assertRejects(() => tlsOnly.createServer(), ConfigError, "certChain");
  await assertRejects(() => tlsOnly.createClient("ws://127.0.0.1:1"), ConfigError, "wss://");
  await assertRejects(() => tlsOnly.createClient(memoryPair()[0]), ConfigError, "isSecure");
  await assertRejects(
    () => SparkClient.connect("127.0.0.1:1", { conf: CTR }),
    ConfigError,
    "no AES",
  );
  await assertRejects(
    () => RemoteDriver.create({ jobs: "none.ts", conf: CTR }),
    ConfigError,
    "no AES",
  );
});

test.files("a secret file counts as its base64, as in Spark", async () => {
  await using dir = await tempDir();
  await Deno.writeTextFile(`${dir.path}/secret`, "abc\n");
  await using link = await shake({ "spark.authenticate.secret.file": `${dir.path}/secret` }, {
    "spark.authenticate.secret": "YWJjCg==",
  });
  assertEquals(text(await link.client.sendRpc(WHO)), "app-1");
  const notPem = { ...TLS, "spark.ssl.rpc.certChain": `${dir.path}/secret` };
  assertThrows(() => contextOf({}, notPem), ConfigError, "not PEM");
});

test.net("it holds over a WebSocket, and through a gateway", async () => {
  const context = contextOf(ECHO_OR_WHO, CTR);
  await using server = await context.createServer();
  await using gateway = new Gateway({ to: server, conf: CTR, onError() {} });
  for (const handler of [server.webSocketHandler(), gateway.fetch]) {
    await using http = serveHttp(handler);
    await using client = await context.createClient(`ws://${http.host}`, { appId: "app-1" });
    assertEquals(text(await client.sendRpc(WHO)), "app-1");
    await using stranger = await contextOf(echo).createClient(`ws://${http.host}`);
    await assertRejects(() => stranger.sendRpc(WHO), Error, "Authentication is required");
  }
  // Whoever `authenticate` lets in skips AES, so only wss:// will do.
  const vouching = server.webSocketHandler({ authenticate: () => "ada" });
  assertEquals(
    (await vouching(new Request("http://a/", { headers: { upgrade: "websocket" } }))).status,
    403,
  );
});

test("an identity of null or false vouches for nobody", async () => {
  await using server = await RpcEnv.create({ conf: SASL, onError() {} });
  for (const identity of [null, false]) {
    const [near, far] = memoryPair();
    server.accept(far, { identity });
    await using stranger = contextOf().initializePipeline(near);
    await assertRejects(() => stranger.sendRpc(WHO), Error, "Authentication is required");
    assertThrows(() => contextOf({}, SASL).initializePipeline(far, { identity }), ConfigError);
  }
});

test.files("a key or a secret that stands in place of its path is not repeated", async () => {
  const pem = await Deno.readTextFile(TLS["spark.ssl.rpc.privateKey"]);
  for (
    const key of [
      "spark.ssl.rpc.privateKey",
      "spark.ssl.rpc.certChain",
      "spark.authenticate.secret.file",
    ]
  ) {
    const error = assertThrows(() => contextOf({}, { ...TLS, [key]: pem }), ConfigError, key);
    assert(!Deno.inspect(error).includes("BEGIN"));
  }
  const noKey = { ...TLS, "spark.ssl.rpc.privateKey": TLS["spark.ssl.rpc.certChain"] };
  assertThrows(() => contextOf({}, noKey), ConfigError, "holds no key");
  assertThrows(() => contextOf({}, {}, { secret: bytes("a") as never }), TypeError, "a string");
});

test.net("peers that reset before they are accepted neither delay nor alarm the listener", async () => {
  // Deno cannot send such a reset, so this gives `accept` the error that one causes.
  const { listen } = Deno;
  using restore = new DisposableStack();
  restore.defer(() => void Object.assign(Deno, { listen }));
  let resets = 1000;
  Object.assign(Deno, {
    listen(options: Deno.ListenOptions) {
      const listener = listen(options);
      const accept = listener.accept.bind(listener);
      listener.accept = () =>
        resets-- > 0 ? Promise.reject(new Deno.errors.NotConnected()) : accept();
      return listener;
    },
  });
  const context = contextOf(echo, SASL);
  await using server = await context.createServer();
  await using client = await context.createClient(server, { timeoutMs: 10_000 });
  assertEquals([text(await client.sendRpc(bytes("alive"))), context.errors], ["alive", []]);
});

test.process("call --one-way fails when the server wants a secret", async () => {
  await using server = await contextOf(echo, SASL).createServer();
  await assertFails(["call", "--one-way", `127.0.0.1:${server.port}`, "a"], 1, /uthenticat/);
});

import { assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { ConnectionError, SparkClient } from "../../mod.ts";
import { assertFails, cli } from "../cli/helpers.ts";
import { bytes, contextOf, echo, pattern, sleep, test, text, until } from "../helpers.ts";
import { attached } from "../jobs/helpers.ts";
import { Child, CLI } from "../process.ts";
import { asArguments, CTR, ECHO_OR_WHO, SASL, TLS } from "./helpers.ts";

test.process("TLS carries calls, alone and around authentication", async () => {
  for (
    const [conf, identity] of [[TLS, "undefined"], [{ ...TLS, ...CTR }, "sparkSaslUser"]] as const
  ) {
    const context = contextOf(ECHO_OR_WHO, conf);
    await using server = await context.createServer();
    await using client = await context.createClient(server);
    assertEquals(text(await client.sendRpc(bytes(""))), identity);
    assertEquals(await client.sendRpc(pattern(3_000_000)), pattern(3_000_000));
    await Promise.all([server.close(), client.closed]);
    assertEquals([await client.closed, context.errors], [undefined, []]);
  }
});

test.process("TLS checks the certificate and the host name, and meets no plain peer", async () => {
  const context = contextOf(echo, TLS);
  await using server = await context.createServer();
  await using plain = await contextOf(echo).createServer();
  const distrusting = contextOf({}, { "spark.ssl.rpc.enabled": true });
  await assertRejects(() => distrusting.createClient(server), ConnectionError, "UnknownIssuer");
  await assertRejects(
    () => context.createClient({ hostname: "localhost", port: server.port }),
    ConnectionError,
    "not valid for name",
  );
  await assertRejects(() => context.createClient(plain), ConnectionError, "spark.ssl.rpc.enabled");
  await using client = await contextOf().createClient(server);
  await assertRejects(() => client.sendRpc(bytes("plain")), ConnectionError, "seems to speak TLS");
  await assertRejects(() => contextOf({}, CTR).createClient(server), Error, "seems to speak TLS");
  await using proper = await context.createClient(server);
  assertEquals(text(await proper.sendRpc(bytes("alive"))), "alive");
});

test.process("a stalled TLS handshake frees its descriptors while its peer stays", async () => {
  const count = () => [...Deno.readDirSync("/dev/fd")].length;
  const context = contextOf(echo, { ...TLS, "spark.rpc.sasl.timeout": "100ms" });
  await using server = await context.createServer();
  using stalled = new DisposableStack();
  const before = count();
  for (let i = 0; i < 20; i++) {
    const socket = stalled.use(await Deno.connect({ port: server.port }));
    if (i % 2) await socket.write(Uint8Array.of(0x16, 3, 1));
  }
  await until(() => context.errors.length === 20 && count() <= before + 20);
  assertStringIncludes(context.errors[0].message, "timed out");
});

test.process("a flipped or dropped byte under TLS closes the connection, and delivers nothing", async () => {
  for (const isDropped of [false, true]) {
    const heard: string[] = [];
    const context = contextOf({ receive: (body) => void heard.push(text(body)) }, TLS);
    await using server = await context.createServer();
    using proxy = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    let damaged = 0;
    const tamper = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, output) {
        if (heard.length === 0 || damaged++ > 0) return output.enqueue(chunk);
        output.enqueue(
          isDropped ? chunk.filter((_, i) => i !== 20) : chunk.with(20, chunk[20] ^ 1),
        );
      },
    });
    const piped = Promise.all([proxy.accept(), Deno.connect({ port: server.port })]).then((
      [a, b],
    ) =>
      Promise.allSettled([
        a.readable.pipeThrough(tamper).pipeTo(b.writable),
        b.readable.pipeTo(a.writable),
      ])
    );
    await using client = await context.createClient(proxy.addr);
    await client.sendRpc(bytes("first"));
    await client.send(bytes("second, which is damaged"));
    await assertRejects(() => client.sendRpc(bytes("third")), ConnectionError);
    await piped;
    assertEquals(heard, ["first"]);
  }
});

test.process("jobs run through TLS, with hundreds of calls at once", async () => {
  await using link = await attached({ conf: TLS, secret: "hunter2" });
  const numbers = Array.from({ length: 300 }, (_, n) => n);
  assertEquals(await Promise.all(numbers.map((n) => link.spark.submit("echo", n).result)), numbers);
  await assertRejects(() => SparkClient.connect(link.driver, { secret: "hunter2" }), Error, "TLS");
});

test.process("the commands take the secret from the environment, over TLS and wss", async () => {
  const [env, flags] = [{ _SPARK_AUTH_SECRET: "hunter2" }, asArguments(TLS)];
  await using server = new Child(Deno.execPath(), [...CLI, "serve", "--http-port", "0", ...flags], {
    env,
  });
  const urls = [await server.line(), await server.line()].map((line) =>
    /\w+:\/\/\S*\d/.exec(line)![0]
  );
  assertEquals(urls.map((url) => url.split(":")[0]), ["spark", "wss"]);
  await Promise.all(urls.map(async (url) => {
    assertEquals((await cli(["call", url, "hi", ...flags], { env })).stdout, "hi");
    await assertFails(["probe", url, ...flags], 1, /Authentication is required/);
  }));
  const trust = { "spark.flintwire.ssl.trustedCerts": TLS["spark.ssl.rpc.certChain"] };
  await using client = await contextOf({}, { ...SASL, ...trust }).createClient(urls[1]);
  assertEquals(text(await client.sendRpc(bytes("hi"))), "hi");
});

test.process("a dial to a TLS server that stalls ends with the handshake timeout", async () => {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const context = contextOf({}, { ...TLS, "spark.network.auth.rpcTimeout": "20ms" });
  const dial = context.createClient({ port: listener.addr.port });
  await assertRejects(() => dial, ConnectionError, "(spark.network.auth.rpcTimeout)");
  (await listener.accept()).close();
  await sleep(5); // Deno's side of the handshake ends only once the peer has hung up.
});

import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { toArrayBuffer } from "@std/streams";
import { type Bootstrap, ConnectionError, decodeMessage, encodeMessage } from "../../mod.ts";
import { tcpCarrier } from "../../mod.ts";
import { bytes, contextOf, echo, FakePeer, never, pattern, sleep } from "../helpers.ts";
import { test, text, until } from "../helpers.ts";

async function dialFake(port: number) {
  return new FakePeer(tcpCarrier(await Deno.connect({ port })));
}

test.net("a server listens on loopback, and takes every form of address", async () => {
  const context = contextOf(echo);
  await using server = await context.createServer();
  const { hostname, port } = server;
  assertEquals(hostname, "127.0.0.1");
  const url = `spark://${hostname}:${port}`;
  for (const address of [{ port }, server, url, new URL(url), `${hostname}:${port}`]) {
    await using client = await context.createClient(address);
    assertEquals(text(await client.sendRpc(bytes("hi"))), "hi");
  }
  await assertRejects(() => context.createClient("http://a:1"), TypeError, "spark://HOST:PORT");
  await assertRejects(() => context.createServer({ port }), ConnectionError, `:${port}`);
});

test.net("a server can call the clients that it has accepted", async () => {
  await using server = await contextOf().createServer();
  await using _client = await contextOf(echo).createClient(server);
  await until(() => server.clients.size === 1);
  assertEquals(text(await [...server.clients][0].sendRpc(bytes("back"))), "back");
});

test.net("bad bytes close their own connection, and the server goes on", async () => {
  const context = contextOf(echo);
  await using server = await context.createServer();
  await using client = await context.createClient(server);
  const cases = [
    [bytes("GET / HT"), "seems to speak HTTP"],
    [Uint8Array.fromHex("000000000000000d067fffffff"), "StreamRequest.streamId"],
    [Uint8Array.fromHex("00000000000000090d"), "unknown type 13"],
    [Uint8Array.fromHex("0000000020000000"), "536870912 bytes"],
  ] as const;
  for (const [input, problem] of cases) {
    using socket = await Deno.connect({ port: server.port });
    await socket.write(input);
    assertEquals(await socket.read(new Uint8Array(1)), null);
    await until(() => context.errors.length > 0);
    assertStringIncludes(context.errors.pop()!.message, problem);
    assertEquals(text(await client.sendRpc(bytes("alive"))), "alive");
  }
});

test.net("a client that closes only its sending side still gets its reply", async () => {
  const context = contextOf({ receive: (body) => sleep(100).then(() => body) });
  await using server = await context.createServer();
  const socket = await Deno.connect({ port: server.port });
  await socket.write(encodeMessage({ type: "RpcRequest", requestId: 1n, body: bytes("a") }));
  await socket.closeWrite();
  const reply = decodeMessage(new Uint8Array(await toArrayBuffer(socket.readable)));
  assertEquals(reply, { type: "RpcResponse", requestId: 1n, body: bytes("a") });
  assertEquals(context.errors, []);
});

test.net("large messages reach a slow reader whole, through partial writes", async () => {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const client = await contextOf().createClient(listener.addr);
  const fake = new FakePeer(tcpCarrier(await listener.accept()));
  const bodies = Array.from({ length: 24 }, (_, seed) => pattern(1 << 20, seed));
  const sent = Promise.all(bodies.map((body) => client.send(body)));
  await sleep(30);
  for (const body of bodies) assertEquals((await fake.next()).body, body);
  await sent;
  await Promise.all([client.close(), fake.writer.close(), fake.next()]);
});

test.net("destroy() frees a socket whose write is stuck", async () => {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const client = await contextOf().createClient(listener.addr);
  using _unread = await listener.accept();
  const sent = client.send(pattern(64 << 20));
  await sleep(20);
  client.destroy();
  await assertRejects(() => sent, ConnectionError);
});

test.net("timeouts of 0 and -1 mean no limit", async () => {
  await using server = await contextOf({ receive: (b) => sleep(30).then(() => b) }).createServer();
  for (const time of ["0", "-1"]) {
    await using client = await contextOf({}, {
      "spark.rpc.io.connectionTimeout": time,
      "spark.rpc.io.connectionCreationTimeout": time,
    }).createClient(server);
    assertEquals(text(await client.sendRpc(bytes("slow"))), "slow");
  }
});

test.net("server.close() lets a call under way finish, and takes no new client", async () => {
  const started = Promise.withResolvers<void>();
  const context = contextOf({ receive: (body) => (started.resolve(), sleep(30).then(() => body)) });
  const server = await context.createServer();
  await using client = await context.createClient(server);
  const call = client.sendRpc(bytes("last"));
  await started.promise;
  await server.close();
  assertEquals(text(await call), "last");
  await assertRejects(() => context.createClient(server), ConnectionError, "Cannot connect");
});

const greet = (name: string): Bootstrap => async (handshake) => {
  await handshake.send({ type: "OneWayMessage", body: bytes(name) });
  return { carrier: handshake.finish() };
};

const expectGreeting: Bootstrap = async (handshake) => {
  const hello = await handshake.receive();
  if (hello.type !== "OneWayMessage") throw new Error("No greeting");
  return { carrier: handshake.finish(), identity: text(hello.body) };
};

const scramble: Bootstrap = (handshake) => {
  const { readable, writable } = handshake.finish();
  const [inward, outward] = [0, 1].map(() =>
    new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, output) => output.enqueue(chunk.map((byte) => byte ^ 0x55)),
    })
  );
  outward.readable.pipeTo(writable).catch(() => {});
  return { carrier: { readable: readable.pipeThrough(inward), writable: outward.writable } };
};

test.net("bootstraps set the identity and wrap the carrier", async () => {
  const context = contextOf({ receive: (_, client) => bytes(`${client.identity}`) });
  await using server = await context.createServer({ bootstraps: [expectGreeting, scramble] });
  await using pool = context.createClientFactory({ bootstraps: [greet("app-1"), scramble] });
  const client = await pool.createClient(server);
  assertEquals(text(await client.sendRpc(bytes(""))), "app-1");
  assertEquals(client.remoteAddress, `127.0.0.1:${server.port}`);
});

test.net("bytes that arrive with the handshake are not lost", async () => {
  await using server = await contextOf(echo).createServer({ bootstraps: [expectGreeting] });
  const fake = await dialFake(server.port);
  const body = pattern(100_000);
  await fake.send({ type: "OneWayMessage", body: bytes("") }, {
    type: "RpcRequest",
    requestId: 1n,
    body,
  });
  assertEquals((await fake.next()).body, body);
  await Promise.all([fake.writer.close(), fake.next()]);
});

test.net("a handshake that fails, stalls or oversteps closes its own connection", async () => {
  let served = 0;
  const context = contextOf({ receive: () => void served++ }, {
    "spark.rpc.sasl.timeout": "200ms",
  });
  await using server = await context.createServer({ bootstraps: [expectGreeting] });
  const cases = [
    [encodeMessage({ type: "RpcRequest", requestId: 1n, body: bytes("") }), "No greeting"],
    [Uint8Array.fromHex("000000000000000d06ffffffff"), "StreamRequest.streamId"],
    [Uint8Array.fromHex("0000000000100000"), "from 9 to 16384"],
    [Uint8Array.of(0), "200 ms, the handshake timeout (spark.network.auth.rpcTimeout)"],
  ] as const;
  for (const [input, problem] of cases) {
    using socket = await Deno.connect({ port: server.port });
    await socket.write(input);
    assertEquals(await socket.read(new Uint8Array(1)), null);
    await until(() => context.errors.length > 0);
    assertStringIncludes(context.errors.pop()!.message, problem);
  }
  assertEquals(served, 0);
});

test.net("createClient() gives up on a stalled bootstrap, and frees its socket", async () => {
  const context = contextOf();
  await using server = await context.createServer();
  const options = { bootstraps: [never], timeoutMs: 50 };
  const error = await assertRejects(() => context.createClient(server, options), DOMException);
  assert(error.name === "TimeoutError");
  await until(() => server.clients.size === 0);
});

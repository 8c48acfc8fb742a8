import { assert, assertEquals, assertRejects, assertStrictEquals } from "@std/assert";
import { type Bootstrap, ConnectionError } from "../../mod.ts";
import { bytes, contextOf, echo, sleep, test, text, until } from "../helpers.ts";

test.net("concurrent callers share the pool's dials", async () => {
  for (const size of [1, 3]) {
    const context = contextOf(echo, { "spark.rpc.io.numConnectionsPerPeer": size });
    await using server = await context.createServer();
    await using pool = context.createClientFactory();
    const clients = await Promise.all(Array.from({ length: 20 }, () => pool.createClient(server)));
    await Promise.all(clients.map((client) => client.sendRpc(bytes(""))));
    assertEquals([new Set(clients).size, server.clients.size], [size, size]);
  }
});

test.net("the pool dials again after a close, and not after its own", async () => {
  const context = contextOf(echo);
  await using server = await context.createServer();
  const pool = context.createClientFactory();
  const first = await pool.createClient(server);
  assertStrictEquals(await pool.createClient(`spark://127.0.0.1:${server.port}`), first);
  await until(() => server.clients.size === 1);
  [...server.clients][0].destroy();
  await first.closed;
  const second = await pool.createClient(server);
  assertEquals(text(await second.sendRpc(bytes("again"))), "again");

  await using unmanaged = await pool.createUnmanagedClient(server);
  await pool.close();
  assertEquals([second.isActive, unmanaged.isActive], [false, true]);
  await assertRejects(() => pool.createClient(server), ConnectionError, "factory is closed");
});

test.net("one caller's timeout does not end the dial for the others", async () => {
  const slow: Bootstrap = (handshake) => sleep(40).then(() => ({ carrier: handshake.finish() }));
  await using server = await contextOf().createServer();
  await using pool = contextOf().createClientFactory({ bootstraps: [slow] });
  const [hasty, patient] = [pool.createClient(server, { timeoutMs: 1 }), pool.createClient(server)];
  await assertRejects(() => hasty, DOMException, "timed out");
  assert((await patient).isActive);
});

test.net("fastFail skips the dial for most of the retry wait, if asked", async () => {
  const context = contextOf({}, { "spark.rpc.io.retryWait": "400ms" });
  const gone = await context.createServer();
  await gone.close();
  await using pool = context.createClientFactory();
  const fast = () => pool.createClient(gone, { fastFail: true });
  await assertRejects(fast, ConnectionError, "Cannot connect");
  await assertRejects(fast, ConnectionError, "the last try failed");
  await assertRejects(() => pool.createClient(gone), ConnectionError, "Cannot connect");
  await using _back = await context.createServer({ port: gone.port });
  await assertRejects(fast, ConnectionError, "the last try failed");
  await sleep(400);
  assert((await fast()).isActive);
});

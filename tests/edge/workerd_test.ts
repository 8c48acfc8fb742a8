import { assertEquals, assertRejects } from "@std/assert";
import type { math } from "../../examples/math.ts";
import { ConnectionError, RpcEnv, webSocketCarrier } from "../../mod.ts";
import { test, until } from "../helpers.ts";
import { startBackend } from "./backend.ts";
import { exercise, EXERCISED, SUBMITTED, whoAmI } from "./programs/exercise.ts";
import { startWorker } from "./tools.ts";

const times = <T>(length: number, make: (i: number) => T) =>
  Promise.all(Array.from({ length }, (_, i) => make(i)));

test("workerd", async (t) => {
  await using backend = await startBackend();
  await using worker = await startWorker("tests/edge/programs/edge_worker.ts");
  const run = async (...words: string[]) => {
    const request = { method: "POST", body: JSON.stringify(words) };
    const { value, error } = await (await fetch(`http://${worker.host}`, request)).json();
    if (error) throw new Error(error);
    return value;
  };

  await t.step("has no Node compatibility", async () => {
    assertEquals(await run("foreignGlobals"), []);
  });

  await t.step("as a client calls both ways, streams and cancels, in two requests", async () => {
    const seen = await times(2, () => run("exercise", `ws://${backend.host}/open`));
    assertEquals(seen, [EXERCISED, EXERCISED]);
  });

  await t.step("as a client submits a job, follows it, and cancels another", async () => {
    assertEquals(await run("submit", `ws://${backend.host}/driver`), SUBMITTED);
  });

  await t.step("as a client is let in by a token, and not without", async () => {
    const address = `ws://${backend.host}/private`;
    assertEquals(await run("whoAmI", address, "ada"), "Ada, by token");
    await assertRejects(() => run("whoAmI", address), Error, "Cannot connect");
  });

  await t.step("as a server does the same for four connections at once", async () => {
    const seen = await times(4, () => exercise(`ws://${worker.host}`));
    assertEquals(seen, Array(4).fill(EXERCISED));
  });

  await t.step("as a server tells its callers apart", async () => {
    const seen = await times(3, (i) => whoAmI(`ws://${worker.host}`, `user${i}`));
    assertEquals(seen, ["Bearer user0", "Bearer user1", "Bearer user2"]);
  });

  await t.step("as a server shares a serial endpoint between requests", async () => {
    const seen = await times(3, async () => {
      await using env = await RpcEnv.create({ conf: { "spark.rpc.askTimeout": "10s" } });
      const turns = await env.setupEndpointRef(`ws://turns@${worker.host}`);
      return await times(5, (i) => turns.echo(i));
    });
    assertEquals(seen, Array(3).fill([0, 1, 2, 3, 4]));
  });

  await t.step("as a server finishes a method whose caller has vanished", async () => {
    await using env = await RpcEnv.create({ conf: { "spark.rpc.askTimeout": "10s" } });
    const started = Promise.withResolvers();
    env.setupEndpoint("caller", { hear: started.resolve });
    const socket = new WebSocket(`ws://${worker.host}`);
    const leaving = await env.setupEndpointRef(webSocketCarrier(socket), { name: "turns" });
    const staying = await env.setupEndpointRef(`ws://turns@${worker.host}`);
    leaving.outlast();
    await started.promise;
    const next = staying.echo(7);
    socket.close();
    assertEquals(await next, 7);
  });

  await t.step("as a server forgets closed connections, and has logged nothing", async () => {
    await until(async () => await run("connections") === 0);
    assertEquals(await worker.stop(), "");
  });
});

test("the example Worker serves and calls, for those who have its token", async () => {
  await using backend = await startBackend();
  const token = crypto.randomUUID();
  const bindings = { TOKEN: token, UPSTREAM: `ws://math@${backend.host}/open` };
  await using worker = await startWorker("examples/worker/worker.ts", bindings);

  await using env = await RpcEnv.create();
  const address = `ws://math@${worker.host}/rpc`;
  const remote = await env.setupEndpointRef<typeof math>(address, { token });
  assertEquals(await Array.fromAsync(remote.count(await remote.add(1, 1))), [1, 2]);
  await assertRejects(() => env.setupEndpointRef(address, { token: "wrong" }), ConnectionError);

  const count = async (token: string) => {
    const headers = { authorization: `Bearer ${token}` };
    return await (await fetch(`http://${worker.host}/count`, { headers })).text();
  };
  assertEquals(await times(2, () => count(token)), ["[1,2,3,4,5]", "[1,2,3,4,5]"]);
  assertEquals(await count("wrong"), "Unauthorized\n");
});

import { assertEquals } from "@std/assert";
import { test } from "../helpers.ts";
import { pathOf } from "../process.ts";
import { assertFails, assertObservable, cli, start } from "./helpers.ts";

test.process("serve MODULE answers call and probe, over TCP, WebSocket and a gateway", async () => {
  await using server = start("serve", pathOf("examples/math.ts"), "--http-port", "0");
  const [port, httpPort] = [await server.port(), await server.port()];
  await assertObservable(httpPort);
  await using gateway = start("gateway", "--to", `127.0.0.1:${port}`);
  const tcp = `spark://math@127.0.0.1:${port}`;
  const printed = await Promise.all([
    cli(["call", tcp, "add", "-1", "2.5"]),
    cli(["call", `ws://math@127.0.0.1:${httpPort}`, "count", "3"]),
    cli(["call", `ws://math@127.0.0.1:${await gateway.port()}`, "add", '"a"', '"b"']),
    cli(["probe", `spark://127.0.0.1:${port}`, "math"]),
  ]);
  assertEquals(printed.map(({ stdout }) => stdout), ["1.5\n", "1\n2\n3\n", '"ab"\n', "ok: math\n"]);
  await Promise.all([
    assertFails(["call", tcp, "divide", "1", "0"], 1, /by zero/),
    assertFails(["probe", `127.0.0.1:${port}`, "other"], 1, /Could not find other/),
    assertFails(["gateway"], 2, /--to/),
  ]);
  for (const child of [gateway, server]) {
    child.process.kill("SIGTERM");
    assertEquals((await child.process.status).code, 0);
  }
});

test.process("probe gives up on a port that accepts and says nothing", async () => {
  using silent = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  await assertFails(["probe", `127.0.0.1:${silent.addr.port}`, "--timeout", "50ms"], 1, /50ms/);
});

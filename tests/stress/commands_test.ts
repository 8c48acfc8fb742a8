import { assertEquals } from "@std/assert";
import { TransportConf, TransportContext } from "../../mod.ts";
import { sleep, until } from "../helpers.ts";
import { Child, CLI } from "../process.ts";
import { stressTest } from "./program.ts";

const LIMIT = 192;

stressTest("serve, on threads, outlasts mute peers that want every descriptor", async () => {
  const args = [...CLI, "serve", "--http-port", "0", "--conf", "spark.rpc.io.serverThreads=2"];
  await using server = new Child("sh", [
    "-c",
    `ulimit -n ${LIMIT}; exec "$@"`,
    "sh",
    Deno.execPath(),
    ...args,
  ]);
  const [port, httpPort] = [await server.port(), await server.port()];
  await sleep(1000); // Deno panics if it has no descriptor left half a second after its start.
  const context = new TransportContext(new TransportConf("rpc"));
  const isServed = async (address: string) => {
    await using client = await context.createClient(address, { timeoutMs: 2000 });
    assertEquals(await client.sendRpc(Uint8Array.of(7), { timeoutMs: 2000 }), Uint8Array.of(7));
    return true;
  };
  {
    using flood = new DisposableStack();
    for (let i = 0; i < 2 * LIMIT; i++) {
      const socket = flood.adopt(new WebSocket(`ws://127.0.0.1:${httpPort}`), (it) => it.close());
      await new Promise((resolve, reject) =>
        Object.assign(socket, { onopen: resolve, onerror: reject })
      );
    }
    await isServed(`ws://127.0.0.1:${httpPort}`);
  }
  for (const flooded of [port, httpPort]) {
    using flood = new DisposableStack();
    for (let i = 0; i < 2 * LIMIT; i++) {
      // The HTTP port refuses for a moment whenever it starts again.
      flood.use(await Deno.connect({ hostname: "127.0.0.1", port: flooded }).catch(() => null));
    }
    for (const address of [`spark://127.0.0.1:${port}`, `ws://127.0.0.1:${httpPort}`]) {
      await until(() => isServed(address).catch(() => false), address);
    }
  }
  server.process.kill("SIGTERM");
  assertEquals((await server.process.status).code, 0);
}, { descriptors: 3 * LIMIT, needsLinux: true });

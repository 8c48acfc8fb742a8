import { assertEquals } from "@std/assert";
import { sleep } from "../helpers.ts";
import { idle, mute } from "./bad_peers.ts";
import { startServers, stressTest } from "./program.ts";
import { scaled } from "./scale.ts";
import { assertServed, registerBlock, TARGETS } from "./targets.ts";

const LIMIT = scaled(256, 128);
const FLOOD = scaled(3, 1.5) * LIMIT;

// The first two accept as the shuffle service does, so the short form leaves them out.
for (const target of scaled(TARGETS, TARGETS.slice(2))) {
  stressTest(`${target.name} serves on when idle peers want every descriptor`, async () => {
    await using running = await startServers({ descriptors: LIMIT });
    const { servers, ports } = running;
    await registerBlock(running);
    const before = await servers.atRest();
    const regular = await target.clientOn(await target.dial(ports));
    await regular.send(new Uint8Array(1));
    {
      await using flood = new AsyncDisposableStack();
      for (let i = 0; i < FLOOD; i++) flood.defer((await mute(target, ports)).leave);
      await assertServed(target, ports);
      await regular.fetch(); // It has been idle for longer, but has spoken.
      await regular.close();
    }
    {
      await using flood = new AsyncDisposableStack();
      for (let i = 0; i < FLOOD; i++) flood.defer((await idle(target, ports)).leave);
      await assertServed(target, ports);
    }
    await servers.returnsTo(before, Infinity);
    assertEquals(await servers.do("errors"), []);
  }, { descriptors: 2 * FLOOD, needsLinux: true });
}

stressTest("a server that may not count its descriptors makes room once they run out", async () => {
  const permissions = ["--allow-net=127.0.0.1", "--allow-read", "--allow-write", "--allow-run"];
  await using running = await startServers({ descriptors: LIMIT, permissions });
  const { ports } = running;
  await sleep(1000); // Deno panics if it has no descriptor left half a second after its start.
  for (const peer of [mute, idle]) {
    await using flood = new AsyncDisposableStack();
    for (let i = 0; i < LIMIT; i++) flood.defer((await peer(TARGETS[0], ports)).leave);
    await assertServed(TARGETS[0], ports);
  }
}, { descriptors: 2 * LIMIT });

import { assertEquals, assertLess } from "@std/assert";
import { sleep } from "../helpers.ts";
import { deaf, unfinished } from "./bad_peers.ts";
import { eventually, inMib, MIB, type Program, startServers, stressTest } from "./program.ts";
import { scaled } from "./scale.ts";
import { assertServed, registerBlock, type Target, TARGETS } from "./targets.ts";

/** What docs/limits.md lets all peers hold, and room for each connection's own buffers. */
const BOUND = (512 + 200) * MIB;

/** The servers of a process share that, so the short form tries them all at once. */
const GROUPS = scaled(
  TARGETS.map((target) => ({ name: target.name, targets: [target] })),
  [{ name: "every server", targets: TARGETS }],
);

/** Runs `check` while `count` peers misbehave with 2,000 MiB among them, and then sees that they leave nothing behind. */
async function besieged(
  targets: Target[],
  count: number,
  makePeer: typeof deaf,
  check: (servers: Program, assertAllServed: (size: number) => Promise<unknown>) => Promise<void>,
) {
  await using running = await startServers();
  const { servers, ports } = running;
  await registerBlock(running);
  for (const target of targets) await assertServed(target, ports);
  const before = await servers.atRest();
  {
    await using peers = new AsyncDisposableStack();
    const starts: (() => unknown)[] = [];
    for (let i = 0; i < count; i++) {
      const { start, leave } = await makePeer(targets[i % targets.length], ports, 2000 / count);
      peers.defer(leave);
      starts.push(start);
    }
    starts.forEach((start) => start());
    await check(servers, (size) => Promise.all(targets.map((t) => assertServed(t, ports, size))));
  }
  await servers.returnsTo(before, 48 * MIB); // The shuffle service keeps 32 MiB of buffers.
  assertEquals(await servers.do("errors"), []);
}

/** What `measure` gives once it has stopped growing. */
async function plateau(measure: () => number | Promise<number>) {
  for (let last = 0, now;; last = now) {
    await sleep(500);
    if ((now = await measure()) < last + MIB) return now;
  }
}

for (const { name, targets } of GROUPS) {
  stressTest(`${name} stays bounded and serves on when peers never finish a frame`, () => {
    return besieged(targets, 50, unfinished, async (servers, assertAllServed) => {
      await assertAllServed(100);
      await plateau(() => servers.peakMemoryBytes());
      await assertAllServed(100);
      if (targets.length === 1) await assertAllServed(2 * MIB);
      const peak = servers.peakMemoryBytes();
      console.log(`Peak ${inMib(peak)}, of 2000 MiB on offer`);
      assertLess(peak, BOUND + 600 * MIB); // The process itself, and what it has yet to collect.
    });
  }, { needsLinux: true });

  stressTest(`${name} stays bounded and serves on when peers never read`, () => {
    return besieged(targets, 100, deaf, async (servers, assertAllServed) => {
      const held = async () => (await servers.do("vitals")).bytes;
      await assertAllServed(100);
      await plateau(held);
      await eventually(async () => await held() < BOUND);
      await assertAllServed(2 * MIB);
      console.log(`${inMib(await held())} held, of 2000 MiB asked for`);
    });
  });
}

stressTest("proper clients whose frames together are over the bound are all served", async () => {
  await using running = await startServers();
  const { servers, ports } = running;
  const crowd = scaled(TARGETS.slice(0, 3), TARGETS.slice(0, 1));
  const served = Array.from({ length: 12 }, (_, i) => crowd[i % crowd.length])
    .map((target) => assertServed(target, ports, scaled(120, 60) * MIB));
  await Promise.all(served);
  console.log(`Peak ${inMib(servers.peakMemoryBytes())}`);
}, { needsLinux: true });

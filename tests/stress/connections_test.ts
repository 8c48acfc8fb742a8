import { assertEquals } from "@std/assert";
import { inMib, MIB, Program, startServers, stressTest } from "./program.ts";
import { scaled } from "./scale.ts";

const COUNT = scaled(10_000, 1000);

stressTest(`${COUNT} connections work at once, and leave nothing behind`, async () => {
  await using running = await startServers();
  await using clients = new Program("clients");
  const { servers, ports } = running;
  // Compiled code stays, so the first round is not counted.
  await clients.do("gather", { ports, count: 500 });
  await clients.do("disperse");
  const before = [await servers.atRest(), await clients.atRest()];

  await clients.do("gather", { ports, count: COUNT });
  assertEquals(await clients.do("exerciseAll"), COUNT);
  assertEquals(await servers.do("connections"), COUNT);
  const each = ((await servers.do("vitals")).bytes - before[0].bytes) / COUNT;
  await clients.do("disperse");

  const spare = 2 * MIB + 200 * COUNT; // Deno's own tables of sockets and timers do not shrink.
  const growth = [
    await servers.returnsTo(before[0], spare),
    await clients.returnsTo(before[1], spare),
  ];
  assertEquals(await servers.do("errors"), []);
  console.log(
    `${Math.round(each / 1024)} KiB a connection; growth ${growth.map(inMib).join(" and ")}`,
  );
}, { descriptors: COUNT + 2000 });

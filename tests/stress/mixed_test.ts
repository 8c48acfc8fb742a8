import { assert, assertEquals } from "@std/assert";
import { FaultyProxy } from "./faulty_proxy.ts";
import { inMib, MIB, Program, startServers, stressTest } from "./program.ts";
import { scaled } from "./scale.ts";

const COUNT = scaled(1_000_000, 25_000);

/** Compiled code stays, so what is held is first measured after this many. */
const WARM_UP = scaled(50_000, 15_000);
const SPARE_BYTES = 2 * MIB;

const KINDS = "rpc chunks download upload call streamedResult streamedArgument run submit";

stressTest(
  `${COUNT} mixed operations through a faulty proxy each end once, and rightly`,
  async () => {
    const end = WARM_UP + COUNT;
    await using proxy = new FaultyProxy();
    await using running = await startServers({ operations: end });
    await using clients = new Program("clients");
    const { servers, root } = running;
    const ports = Object.fromEntries(
      Object.entries(running.ports).map((
        [kind, { tcp, ws }],
      ) => [kind, { tcp: proxy.before(tcp), ws: proxy.before(ws) }]),
    );
    const files = { log: `${root}/jobs`, answeredPath: `${root}/answered` };

    const warmUp = await clients.do("mixed", { ports, first: 0, end: WARM_UP, ...files });
    assertEquals(warmUp.faults, []);
    const before = [await servers.atRest(), await clients.atRest()];

    const { counts, faults } = await clients.do("mixed", { ports, first: WARM_UP, end, ...files });
    console.log(counts, proxy.faults);
    assertEquals(faults, []);
    assertEquals(counts.ended, COUNT);
    assert(counts.answered > COUNT * 0.75, `Only ${counts.answered} had their answer`);
    const ways = KINDS.split(" ").flatMap((kind) => [`${kind} by tcp`, `${kind} by ws`]);
    for (const key of [...ways, "lost", "refused", "timed out", "cancelled"]) {
      assert(
        counts[key],
        key,
      );
    }
    for (const [fault, count] of Object.entries(proxy.faults)) assert(count > 0, fault);

    const growth = [
      await servers.returnsTo(before[0], SPARE_BYTES),
      await clients.returnsTo(before[1], SPARE_BYTES),
    ];
    console.log(`Growth: ${growth.map(inMib).join(" and ")}`);
    assertEquals(await servers.do("errors"), []);

    await servers.do("saveRuns", `${root}/runs`);
    const runs = Deno.readFileSync(`${root}/runs`);
    for (const id of new Uint32Array(Deno.readFileSync(files.log).buffer)) runs[id]++;
    assertEquals(runs.findIndex((count) => count > 1), -1, "No handler runs twice");
    const answered = Deno.readFileSync(files.answeredPath);
    assertEquals(answered.findIndex((flag, id) => flag > runs[id]), -1, "Each answer had its run");
  },
);

import { assert, assertEquals, assertLess } from "@std/assert";
import { test } from "../helpers.ts";
import { check, pathOf } from "../process.ts";

async function probe(name: string) {
  const args = ["run", "-A", "--v8-flags=--expose-gc", pathOf("tests/load/memory_probe.ts")];
  return JSON.parse(await check(Deno.execPath(), [...args, name]));
}

test.process("20,000 small payloads that are kept stay intact, and hold little else", async () => {
  const { isIntact, growth } = await probe("kept");
  assert(isIntact);
  assertLess(growth, 20_000 * 400); // Most of it is each array's own object.
});

test.process("100,000 replies that are discarded leave nothing behind", async () => {
  assertLess((await probe("discarded")).growth, 3e6);
});

test.process("a 5 GiB stream passes in under 150 MB, both ends together", async () => {
  const { size, peak } = await probe("stream");
  assertEquals(size, 5 * 2 ** 30);
  assert(peak > 0);
  assertLess(peak, 150e6);
});

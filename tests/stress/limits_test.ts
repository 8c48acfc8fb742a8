import { assertMatch, assertRejects, assertStringIncludes } from "@std/assert";
import { pathOf } from "../process.ts";
import { CASES } from "./limit_cases.ts";
import { scaled } from "./scale.ts";

const TABLE = Deno.readTextFileSync(pathOf("docs/limits.md")).split("\n");

for (const [row, figure, size, refusal, attempt] of CASES) {
  const ignore = scaled(false, row === "A job's tasks"); // It takes seconds, so only in full.
  Deno.test(`${row.trim()}: ${size} works, and one more is a ${refusal.source.split(/\W/)[0]}`, {
    ignore,
  }, async () => {
    assertStringIncludes(TABLE.find((line) => line.startsWith(`| ${row}`)) ?? "", figure);
    await attempt(size);
    assertMatch(`${await assertRejects(() => Promise.try(attempt, size + 1))}`, refusal);
  });
}

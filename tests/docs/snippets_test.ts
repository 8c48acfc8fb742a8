// Follows each page as a reader would. docs/architecture.md has the rules for a fence.

import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import * as flintwire from "../../mod.ts";
import { installPackages } from "../edge/npm.ts";
import { test } from "../helpers.ts";
import { type Newcomer, newcomer } from "../install/newcomer.ts";
import { type Page, PAGES, spansOf } from "./pages.ts";
import { runShell } from "./shell.ts";

/** The rest are followed in an empty folder. */
const IN_A_CLONE = ["README.md", "docs/edge.md", "docs/threads.md"];

/** What the pages leave to the reader. */
const VARIABLES = { NODE: "127.0.0.1", LOCAL_DIR: ".", CLUSTER_SECRET: "the cluster's secret" };

const README = PAGES.find(({ path }) => path === "README.md")!;

/** Sets up the command and the library with the README's own words. */
async function install(user: Newcomer) {
  const [command] = /^deno install .*/m.exec(README.fences.map(({ code }) => code).join(""))!;
  await user.check(["sh", "-c", command], { cwd: user.clone });
  const imports = spansOf(README.prose).find((span) => span.startsWith('"imports"'));
  user.write({ "deno.json": `{ ${imports} }` });
}

function assertPrints(code: string, result: { code: number; stdout: string; stderr: string }) {
  assertEquals(result.code, 0, `${code}\n${result.stdout}${result.stderr}`);
  const output = ` ${result.stdout.replace(/\s+/g, " ")} `;
  for (const [, lines] of code.matchAll(/(?:\/\/|#) prints (.*)/g)) {
    assertStringIncludes(output, ` ${lines.replaceAll(", ", " ")} `, code);
  }
}

async function follow({ path, fences }: Page) {
  await using user = await newcomer();
  await install(user);
  const cwd = IN_A_CLONE.includes(path) ? user.clone : user.app;

  const files = fences.filter(({ language }) => language === "ts").map((fence, index) => {
    const given = /^\/\/ (\w+\.ts)\b/.exec(fence.code)?.[1];
    const name = given ?? `snippet_${index}.ts`;
    Deno.writeTextFileSync(`${cwd}/${name}`, fence.code);
    return { name, code: fence.code, runs: !given && !fence.isIgnored };
  });
  if (files.length > 0) await user.check(["deno", "check", ...files.map((f) => f.name)], { cwd });
  for (const { name, code } of files.filter(({ runs }) => runs)) {
    const flag = path === README.path ? "--allow-net" : "-A";
    assertPrints(code, await user.run(["deno", "run", flag, name], { cwd }));
  }

  const script = fences.filter(({ language, isIgnored }) => language === "sh" && !isIgnored)
    .map(({ code }) => code).join("").replace(/^deno install .*/m, "");
  if (script.includes("npx ")) {
    const pinned = await installPackages("tests/edge/tools/package.json", "edge");
    await Deno.symlink(pinned, `${cwd}/node_modules`);
  }
  assertPrints(script, await runShell(user, script, { cwd, env: VARIABLES }));
}

test("every fence with a language is one that these tests read", () => {
  const languages = new Set(PAGES.flatMap(({ fences }) => fences.map((f) => f.language)));
  assert(languages.has("ts") && languages.has("sh"));
  assertEquals([...languages.difference(new Set(["ts", "sh", ""]))], []);
});

test.process("the examples in doc comments that cannot be run have the right types", async () => {
  await using user = await newcomer();
  const files = await user.check(["git", "grep", "-l", "\\* ```ts ignore"], { cwd: user.clone });
  const examples = files.trim().split("\n").flatMap((file) => [
    ...Deno.readTextFileSync(`${user.clone}/${file}`).matchAll(/\* ```ts ignore\n([^]*?)```/g),
  ]).map(([, code]) => `{\n${code.replace(/^ *\* ?/gm, "")}}`);
  const imports = `import { ${Object.keys(flintwire)} } from "../flintwire/mod.ts";`;
  user.write({ "examples.ts": [imports, ...examples].join("\n") });
  await user.check(["deno", "check", "examples.ts"]);
});

for (const page of PAGES.filter(({ fences }) => fences.some(({ language }) => language))) {
  if (page.path === "docs/performance.md") continue; // Its commands are the benchmark.
  test.process(`${page.path} can be followed`, () => follow(page));
}

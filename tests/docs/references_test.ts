// What the pages name must exist: commands, options, tasks, links and symbols.

import { assert, assertEquals } from "@std/assert";
import { Arguments, type Command } from "../../cli/command.ts";
import manifest from "../../deno.json" with { type: "json" };
import { test } from "../helpers.ts";
import { newcomer } from "../install/newcomer.ts";
import { check, CLI, pathOf } from "../process.ts";
import { PAGES, spansOf } from "./pages.ts";

const COMMANDS = new Map<string, Command>();
for (
  const [name] of (await check(Deno.execPath(), [...CLI, "--help"])).matchAll(/(?<=^ {2})\S+/gm)
) {
  COMMANDS.set(name, (await import(`../../cli/${name.replace("-", "_")}.ts`)).command);
}

const page = (path: string) => PAGES.find((page) => page.path === path);

const SHELL_LINES = PAGES.flatMap(({ fences }) => fences.filter((f) => f.language === "sh"))
  .flatMap(({ code }) => code.replaceAll("\\\n", "").split("\n"));
const SPANS = PAGES.flatMap(({ prose }) => spansOf(prose));

test("every shell command fits the CLI's tables", () => {
  const calls = SHELL_LINES
    .map((line) => /(?:^|\s)(?:flintwire|cli\/main\.ts) ([\w-]+)(.*?)(?: [&|#].*)?$/.exec(line))
    .filter((call) => call !== null).filter(([, name]) => name !== "cli");
  assert(calls.length > 10);
  for (const [line, name, rest] of calls) {
    assert(COMMANDS.has(name), line);
    // A bare variable holds options, which the run of its snippet checks.
    const words = (rest.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).filter((word) => word[0] !== "$");
    new Arguments(COMMANDS.get(name)!, words);
  }
});

test("every option in the prose belongs to its command, or with none named to some command", () => {
  // The benchmark has options of its own.
  const pages = PAGES.filter(({ path }) => path !== "docs/performance.md");
  const wrong = pages.flatMap(({ prose }) => spansOf(prose)).flatMap((span) => {
    const [first] = span.replace(/^flintwire /, "").split(" ");
    if (!COMMANDS.has(first) && !first.startsWith("--")) return [];
    const commands = COMMANDS.has(first) ? [COMMANDS.get(first)!] : [...COMMANDS.values()];
    const denos =
      /^(help|version|short|unstable-net|v8-flags|allow-(net|env|read|write|run|import))$/;
    return [...span.matchAll(/--([a-z][\w-]*)/g)]
      .filter(([, name]) => !denos.test(name) && !commands.some(({ options }) => name in options))
      .map(([option]) => `${option} in ${span}`);
  });
  assertEquals(wrong, []);
});

test("docs/cli.md has every command", () => {
  const named = spansOf(page("docs/cli.md")!.prose).map((span) => span.split(" ")[0]);
  assertEquals([...COMMANDS.keys()].filter((name) => !named.includes(name)), []);
});

test("every task exists", () => {
  const named = [...SHELL_LINES, ...SPANS].flatMap((text) =>
    /deno task (\S+)/.exec(text)?.[1] ?? []
  );
  assertEquals(named.filter((name) => !(name in manifest.tasks)), []);
});

test("every link leads to a file and its heading, and the README leads to every page", () => {
  const anchorsOf = (prose = "") =>
    [...prose.matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading.replace(/\]\(.*?\)/g, "").toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-")
    );
  for (const { path, prose } of PAGES) {
    for (const [, link] of prose.matchAll(/\]\((?!https?:)([^)]+)\)/g)) {
      const { pathname, hash } = new URL(link, `file:///${path}`);
      Deno.statSync(pathOf(pathname));
      const anchors = anchorsOf(page(pathname.slice(1))?.prose);
      assert(!hash || anchors.includes(hash.slice(1)), `${path} links to ${link}`);
    }
  }
  const { prose } = page("README.md")!;
  assertEquals(PAGES.map(({ path }) => path).filter((path) => !prose.includes(`(${path})`)), [
    "README.md",
  ]);
});

test("each of our names in docs/names.md is public", async () => {
  const names = page("docs/names.md")!.prose.split("\n").filter((row) => row.startsWith("| `"))
    .map((row) => row.split("|"))
    .flatMap(([, theirs, ours]) => spansOf(ours.includes("the same names") ? theirs : ours));
  const symbols = new Set(names.map((name) => name.split(".")[0]));
  const members = names.filter((name) => name.includes(".")).map((name) => name.split("."));
  await using user = await newcomer();
  user.write({
    "names.ts": `import type { ${[...symbols]} } from "../flintwire/mod.ts";
      import type * as values from "../flintwire/mod.ts";
      type Statics<Name> = Name extends keyof typeof values ? keyof typeof values[Name] : never;
      ${
      members.map(([type, key]) => `"${key}" satisfies keyof ${type} | Statics<"${type}">`).join(
        ";\n",
      )
    }`,
  });
  await user.check(["deno", "check", "names.ts"]);
});

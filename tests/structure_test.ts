// `deno fmt` keeps imports and exports regular enough for patterns to read them.

import { assert, assertEquals } from "@std/assert";
import { test } from "./helpers.ts";

const ROOT = new URL("..", import.meta.url);
const BASE = ["conf", "protocol"];
const MIDDLE = ["rpc", "jobs", "shuffle"];

/** What each part of the source may import, besides itself. */
const MAY_IMPORT: Record<string, string[]> = {
  conf: [],
  protocol: [],
  transport: BASE,
  ...Object.fromEntries(MIDDLE.map((folder) => [folder, ["transport", ...BASE]])),
  cli: [...MIDDLE, "transport", ...BASE],
  "mod.ts": [...MIDDLE, "transport", ...BASE],
};

function filesIn(path: string): { path: string; code: string }[] {
  const url = new URL(path, ROOT);
  if (Deno.statSync(url).isDirectory) {
    return [...Deno.readDirSync(url)].flatMap(({ name }) => filesIn(`${path}/${name}`));
  }
  if (!path.endsWith(".ts")) return [];
  return [{ path, code: Deno.readTextFileSync(url).replace(/^ *(\/\*\*[^]*?\*\/|\/\/.*)/gm, "") }];
}

/** `names` is the text that holds what is taken: all of the file, unless it lists them. */
function importsOf({ path, code }: { path: string; code: string }) {
  const pattern = /(?:^(?:import|export) (?:([^;"]*) from )?|\bimport\(\s*)"([^"]+)"/gm;
  return [...code.matchAll(pattern)].map(([, list, specifier]) => ({
    specifier,
    target: /^\.\.?\//.test(specifier)
      ? new URL(specifier, new URL(path, ROOT)).href.slice(ROOT.href.length)
      : undefined,
    names: list?.includes("{") ? list : code,
  }));
}

function exportsOf(code: string): string[] {
  const declared = /^export (?:async |abstract |declare )*\w+\*? ([\w$]+)/gm;
  const listed = [...code.matchAll(/^export (?:type )?\{([^}]*)\}/gm)]
    .flatMap(([, list]) => list.match(/[\w$]+(?=\s*(,|$))/g) ?? []);
  return [...code.matchAll(declared).map(([, name]) => name), ...listed];
}

const source = () => Object.keys(MAY_IMPORT).flatMap(filesIn);
const partOf = (path: string) => path.split("/")[0];

test("imports go one way, by relative path", () => {
  const imports = source().flatMap((file) => importsOf(file).map((one) => ({ ...file, ...one })));
  assert(imports.length > 500, "The pattern has stopped finding imports");
  const wrong = imports.filter(({ path, target }) =>
    !target || ![partOf(path), ...MAY_IMPORT[partOf(path)]].includes(partOf(target))
  );
  assertEquals(wrong.map(({ path, specifier }) => `${path} imports ${specifier}`), []);
}, ["read"]);

test("every export is imported by the source or by a test", () => {
  const files = source();
  const imports = Map.groupBy([...files, ...filesIn("tests")].flatMap(importsOf), (i) => i.target);
  const unused = files.filter(({ path }) => path !== "mod.ts").flatMap(({ path, code }) => {
    const taken = new Set(imports.get(path)?.flatMap(({ names }) => names.match(/[\w$]+/g) ?? []));
    if (path.endsWith("_thread.ts")) taken.add("prepare"); // ServerThreads is handed the module.
    return exportsOf(code).filter((name) => !taken.has(name)).map((name) => `${path}: ${name}`);
  });
  assertEquals(unused, []);
}, ["read"]);

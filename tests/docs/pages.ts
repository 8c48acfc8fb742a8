import { pathOf } from "../process.ts";

const FENCE = /^( *)```(.*)\n([^]*?)^\1```$/gm;

/** The README and the manual: each page's prose, and its fences in order. */
export const PAGES = [
  "README.md",
  ...Deno.readDirSync(pathOf("docs")).map(({ name }) => `docs/${name}`),
].filter((path) => path.endsWith(".md")).sort().map((path) => {
  const text = Deno.readTextFileSync(pathOf(path));
  const fences = [...text.matchAll(FENCE)].map(([, indent, info, code]) => ({
    language: info.split(" ")[0],
    isIgnored: info.endsWith(" ignore"),
    code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
  return { path, fences, prose: text.replace(FENCE, "") };
});

export type Page = typeof PAGES[number];

/** What stands between backticks. */
export function spansOf(text: string): string[] {
  return [...text.matchAll(/`([^`]+)`/g)].map(([, span]) => span.replace(/\s+/g, " "));
}

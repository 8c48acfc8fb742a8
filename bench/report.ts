// Results as Markdown.

import { rounded, type Row, type Table, type Unit } from "./results.ts";

const shown = (value: number, digits?: number) =>
  rounded(value, digits).toLocaleString("en", { maximumFractionDigits: 4 });

const FORMATS: Record<Unit, (value: number) => string> = {
  "/s": (value) => value < 1e4 ? `${shown(value)}/s` : `${shown(value / 1e3)}k/s`,
  "B/s": (value) => value < 1e8 ? `${shown(value / 1e6)} MB/s` : `${shown(value / 1e9)} GB/s`,
  "B": (value) => Math.abs(value) < 1e6 ? `${shown(value / 1e3)} kB` : `${shown(value / 1e6)} MB`,
  "ms": (value) => `${shown(value)} ms`,
};

/** Work, ours, theirs, the ratio, and the two p99s. What a row lacks is empty. */
export function cellsOf(work: string, [unit, ours, theirs, best]: Row): string[] {
  const format = FORMATS[unit];
  const p99s = [ours[1], theirs?.[1]].map((ms) => ms ? `${shown(ms, 2)} ms` : "");
  if (!theirs) return [work, format(ours[0]), "", "", ...p99s];
  const peer = `${format(theirs[0])}${best ? ` (${best})` : ""}`;
  return [work, format(ours[0]), peer, `${shown(ours[0] / theirs[0])}x`, ...p99s];
}

/** Leaves out empty columns, and leaves the padding to `deno fmt`. */
function markdownOf({ sides: [ours, theirs], rows }: Table): string {
  const body = Object.entries(rows).map(([work, row]) => cellsOf(work, row));
  const head = ["Work", ours, theirs, "Ratio", theirs ? "Our p99" : "p99", "Their p99"];
  const isUsed = (_: string, i: number) => body.some((cells) => cells[i]);
  return [head, head.map(() => "-"), ...body]
    .map((cells) => `| ${cells.filter(isUsed).join(" | ")} |`).join("\n");
}

/** Puts a table between `<!-- NAME -->` and `<!-- /NAME -->`. */
export function withTable(page: string, table: Table): string {
  const [start, end] = [`<!-- ${table.name} -->`, `<!-- /${table.name} -->`];
  const [from, to] = [page.indexOf(start), page.indexOf(end)];
  if (from < 0 || to < from) throw new Error(`The page lacks ${start} and ${end}`);
  const command = `From \`deno task bench ${table.name}\`:`;
  return [page.slice(0, from) + start, command, markdownOf(table), page.slice(to)].join("\n\n");
}

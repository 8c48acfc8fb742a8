// Every ratio in one picture: a line for each row, on a log axis.

import { gain, rounded, type Row, type Table } from "./results.ts";

const WIDTH = 880;
const [LEFT, RIGHT, TOP] = [350, 810, 70];
const LINE = 15;
const TICKS = [0.1, 0.3, 1, 3, 10, 30];
const [LEAST, MOST] = [0.05, 60];

/** It paints its own ground, since a page's theme need not be the system's. */
const STYLE = `
svg { --ground: #fff; --ink: #1f2328; --grid: #d1d9e0; --ahead: #0969da; --behind: #bc4c00 }
@media (prefers-color-scheme: dark) {
  svg { --ground: #0d1117; --ink: #e6edf3; --grid: #3d444d; --ahead: #4493f8; --behind: #f0883e }
}
text { font: 11px system-ui, sans-serif; fill: var(--ink); dominant-baseline: central }
.title { font-weight: bold; font-size: 12px }
.ground { fill: var(--ground) }
.grid { stroke: var(--grid) }
.level { stroke: var(--ink) }
.ahead { fill: var(--ahead) }
.behind { fill: var(--behind) }
.p99 { fill: var(--ground); stroke: var(--ink) }`;

const escaped = (text: string) => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);

/** A ratio that is off the scale stops at its edge. */
function xOf(ratio: number): number {
  const share = Math.log(ratio / LEAST) / Math.log(MOST / LEAST);
  return Math.round(LEFT + (RIGHT - LEFT) * Math.min(1, Math.max(0, share)));
}

const text = (x: number, y: number, words: string, more = "") =>
  `<text x="${x}" y="${y}" ${more}>${escaped(words)}</text>`;
const ring = (x: number, y: number) => `<circle class="p99" cx="${x}" cy="${y}" r="3"/>`;

function marksOf(work: string, [unit, ours, theirs]: Row, y: number): string[] {
  const ratio = gain(unit, ours[0] / theirs![0]);
  const [from, to] = [xOf(1), xOf(ratio)].sort((a, b) => a - b);
  const side = ratio < 1 ? "behind" : "ahead";
  return [
    text(LEFT - 10, y, work, 'text-anchor="end"'),
    `<rect class="${side}" x="${from}" y="${y - 5}" width="${to - from}" height="10"/>`,
    ours[1] && theirs![1] ? ring(xOf(theirs![1] / ours[1]), y) : "",
    text(WIDTH - 16, y, `${rounded(ratio, 2)}x`, 'text-anchor="end"'),
  ];
}

export function chartOf(tables: readonly Table[]): string {
  const marks: string[] = [];
  let y = TOP - LINE;
  for (const { name, sides, rows } of tables) {
    const compared = Object.entries(rows).filter(([, [, , theirs]]) => theirs);
    if (compared.length === 0) continue;
    marks.push(text(16, y += LINE + 8, `${name}: ${sides.join(" / ")}`, 'class="title"'));
    for (const [work, row] of compared) marks.push(...marksOf(work, row, y += LINE));
  }
  const height = y + 40;
  const axis = TICKS.flatMap((tick) => [
    `<path class="${tick === 1 ? "level" : "grid"}" d="M${xOf(tick)} ${TOP}V${y + 10}"/>`,
    ...[TOP - 10, y + 22].map((at) => text(xOf(tick), at, `${tick}x`, 'text-anchor="middle"')),
  ]);
  const title = "How many times better Flintwire is than its peer";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}">`,
    `<title>${title}</title>`,
    `<style>${STYLE}</style>`,
    `<rect class="ground" width="${WIDTH}" height="${height}" rx="6"/>`,
    text(16, 20, title, 'class="title"'),
    text(
      16,
      38,
      "Bars: rate, time or memory. Rings: p99. Right of 1x is better. The edges cut off what lies beyond.",
    ),
    ...axis,
    ...marks.filter(Boolean),
    "</svg>\n",
  ].join("\n");
}

/** One line of a result table. */
export interface Row {
  readonly work: string;
  readonly ours: number;
  readonly theirs: number;
  /** Which of the peer's set-ups was its best. */
  readonly best: string;
  readonly format: (value: number) => string;
}

export const perSecond = (value: number): string =>
  value < 1e4 ? `${Math.round(value)}/s` : `${Math.round(value / 1000).toLocaleString("en")}k/s`;
export const gigabytesPerSecond = (value: number): string => `${(value / 1e9).toFixed(2)} GB/s`;
export const megabytes = (value: number): string => `${Math.round(value / 1e6)} MB`;
export const milliseconds = (value: number): string => `${Math.round(value)} ms`;

/** Prints a Markdown table. */
export function printTable(peer: string, rows: readonly Row[]): void {
  const lines = [
    ["Work", "Flintwire", peer, "Ratio"],
    ...rows.map(({ work, ours, theirs, best, format }) => [
      work,
      format(ours),
      `${format(theirs)} (${best})`,
      `${(ours / theirs).toFixed(ours < theirs / 10 ? 3 : 2)}x`,
    ]),
  ];
  const widths = lines[0].map((_, i) => Math.max(...lines.map((cells) => cells[i].length)));
  lines.splice(1, 0, widths.map((width) => "-".repeat(width)));
  for (const cells of lines) {
    console.log(`| ${cells.map((cell, i) => cell.padEnd(widths[i])).join(" | ")} |`);
  }
  console.log();
}

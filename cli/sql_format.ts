import type { SqlResult } from "../jobs/livy/sql_runner.ts";
import type { SqlColumn, SqlValue } from "../jobs/livy/sql_values.ts";
import { printable } from "../transport/failures.ts";
import { formatJson } from "./json.ts";

type Pages = AsyncIterable<SqlResult>;

/** Each turns pages into text as they come. A statement that has no columns gives none. */
export const FORMATS: Readonly<
  Record<"table" | "json" | "csv", (pages: Pages) => AsyncIterable<string>>
> = { table, json, csv };

/** One long cell must not pad every other row. It is still shown whole. */
const MAX_PADDED_WIDTH = 60;

const NUMERIC = /^((tiny|small|big)?int$|float|double|decimal)/;

/** What a spreadsheet would run as a formula. */
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;

const WIDE = /[\p{sc=Han}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]/gu;

async function* table(pages: Pages): AsyncIterable<string> {
  let widths: number[] | undefined;
  let count = 0;
  for await (const { schema, rows } of pages) {
    if (schema.length === 0) continue;
    const names = schema.map(({ name }) => printable(name));
    const cells = rows.map((row) => row.map((v) => v === null ? "NULL" : printable(textOf(v))));
    const isNumeric = schema.map(({ type }) => NUMERIC.test(type));
    const line = (texts: string[]) =>
      texts.map((text, i) => {
        const padding = " ".repeat(Math.max(0, widths![i] - widthOf(text)));
        return isNumeric[i] ? padding + text : i < texts.length - 1 ? text + padding : text;
      }).join(" | ") + "\n";
    const isFirst = !widths;
    widths = (widths ?? names.map(widthOf))
      .map((least, i) => cells.reduce((most, row) => Math.max(most, widthOf(row[i])), least))
      .map((width) => Math.min(width, MAX_PADDED_WIDTH));
    if (isFirst) yield `${line(names)}${widths.map((width) => "-".repeat(width)).join("-+-")}\n`;
    count += rows.length;
    yield cells.map(line).join("");
  }
  if (widths) yield `(${count} ${count === 1 ? "row" : "rows"})\n`;
}

/** About how many columns of a terminal a text takes. */
function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  return text.replace(/[\p{M}\p{Cf}]/gu, "").replace(WIDE, "..").replace(/./gsu, ".").length;
}

async function* json(pages: Pages): AsyncIterable<string> {
  let keys: string[] | undefined;
  let separator = "[\n";
  // Not through an object, which would move a column named `1` to the front.
  const member = (value: SqlValue, i: number) => `${keys![i]}:${formatJson(value)}`;
  for await (const { schema, rows } of pages) {
    if (schema.length === 0) continue;
    keys ??= distinctNames(schema).map(formatJson);
    if (rows.length === 0) continue;
    yield separator + rows.map((row) => `{${row.map(member).join(",")}}`).join(",\n");
    separator = ",\n";
  }
  if (keys) yield separator === ",\n" ? "\n]\n" : "[]\n";
}

/** A second `id` becomes `id_2`, since a parser would keep only one of them. */
function distinctNames(schema: readonly SqlColumn[]): string[] {
  const taken = new Set(schema.map(({ name }) => name));
  const seen = new Set<string>();
  return schema.map(({ name }) => {
    let key = name;
    if (seen.has(name)) { for (let n = 2; taken.has(key); n++) key = `${name}_${n}`; }
    seen.add(name);
    taken.add(key);
    return key;
  });
}

async function* csv(pages: Pages): AsyncIterable<string> {
  let isFirst = true;
  for await (const { schema, rows } of pages) {
    if (schema.length === 0) continue;
    if (isFirst) yield `${schema.map(({ name }) => field(name, false)).join(",")}\n`;
    isFirst = false;
    const isNumeric = schema.map(({ type }) => NUMERIC.test(type));
    const cell = (value: SqlValue, i: number) =>
      value === null ? "" : field(textOf(value), isNumeric[i]);
    yield rows.map((row) => `${row.map(cell).join(",")}\n`).join("");
  }
}

/** Empty text is quoted, to tell it from null. So are the other separators of spreadsheets. */
function field(text: string, isNumeric: boolean): string {
  const inert = !isNumeric && FORMULA.test(text) ? `'${text}` : text;
  return /^$|[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function textOf(value: SqlValue): string {
  if (value instanceof Uint8Array) return `0x${value.toHex()}`;
  if (Object.is(value, -0)) return "-0.0";
  return typeof value === "object" ? formatJson(value) : String(value);
}

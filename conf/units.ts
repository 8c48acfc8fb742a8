// The grammars of Spark's JavaUtils.timeStringAs and JavaUtils.byteStringAs.

const MS_PER: Readonly<Record<TimeUnit, number>> = {
  us: 0.001,
  ms: 1,
  s: 1e3,
  m: 6e4,
  min: 6e4,
  h: 36e5,
  d: 864e5,
};

/** A suffix of a time string. */
export type TimeUnit = "us" | "ms" | "s" | "m" | "min" | "h" | "d";

/** The largest Java `long`. */
export const MAX_LONG = 0x7fff_ffff_ffff_ffffn;

/**
 * Reads a time string as milliseconds. A number without a suffix is in `bareUnit`.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * assertEquals(parseTimeMs("2min"), 120_000);
 * assertEquals(parseTimeMs("30", "s"), 30_000);
 * ```
 */
export function parseTimeMs(text: string, bareUnit: TimeUnit = "ms"): number {
  const [, digits, unit = bareUnit] = /^(-?\d+)(us|ms|s|m|min|h|d)?$/.exec(normalize(text)) ?? [];
  if (digits === undefined) {
    throw new RangeError("expected a whole number with us, ms, s, m, min, h or d, such as 120s");
  }
  return Number(toLong(BigInt(digits))) * MS_PER[unit as TimeUnit];
}

/**
 * Reads a size string as bytes. Suffixes are powers of 1024.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * assertEquals(parseSizeBytes("64k"), 65_536);
 * ```
 */
export function parseSizeBytes(text: string): number {
  const [, digits, prefix = "b"] = /^(\d+)([kmgtp])?b?$/.exec(normalize(text)) ?? [];
  if (digits === undefined) {
    throw new RangeError("expected a whole number with b, k, m, g, t or p, such as 64k");
  }
  return Number(toLong(BigInt(digits) << BigInt(10 * "bkmgtp".indexOf(prefix))));
}

/** Strips what Java's `String.trim` strips, and folds case. */
export function normalize(text: string): string {
  return trimWhere(text, (character) => character <= " ").toLowerCase();
}

/** Strips the characters that pass `test` from both ends. */
export function trimWhere(text: string, test: (character: string) => boolean): string {
  let start = 0;
  let end = text.length;
  while (start < end && test(text[start])) start++;
  while (start < end && test(text[end - 1])) end--;
  return text.slice(start, end);
}

function toLong(value: bigint): bigint {
  if (BigInt.asIntN(64, value) !== value) throw new RangeError("the number exceeds 64 bits");
  return value;
}

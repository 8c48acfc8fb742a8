// The figures of the last run, as results.json holds them.

/** A value, and for a rate the 99th percentile of one step's time in milliseconds, or 0. */
export type Figure = readonly [value: number, p99?: number];

export type Unit = "/s" | "B/s" | "B" | "ms";

/** `best` names the peer's set-up that `theirs` is from. */
export type Row = readonly [unit: Unit, ours: Figure, theirs?: Figure, best?: string];

export type Rows = Record<string, Row>;

/** A section's rows, with the headings of their two sides. */
export interface Table {
  readonly name: string;
  readonly sides: readonly string[];
  readonly rows: Rows;
}

/** How many times better ours is, given its ratio to theirs. Less time or memory is better. */
export const gain = (unit: Unit, ratio: number): number => unit.endsWith("/s") ? ratio : 1 / ratio;

export const isBetter = (unit: Unit, ratio: number): boolean => gain(unit, ratio) > 1;

export const rounded = (value: number, digits = 3): number => Number(value.toPrecision(digits));

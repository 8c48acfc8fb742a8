// deno-lint-ignore-file no-explicit-any

import { seeded } from "../../helpers.ts";
import { type Input, mutate, type Random } from "./mutate.ts";

/** A parser, and what must hold of it. */
export interface Target {
  /** How many inputs it gets in a full run. */
  count: number;
  /** Real inputs, to mutate. */
  seeds: Input[];
  /** Worst cases that mutation would seldom find. They run as they are. */
  extremes?: Input[];
  /** Matches the name and message of each error that it may throw. */
  refusal?: RegExp;
  parse(input: Input, random: Random): unknown;
  /** Asserts on what `parse` gave. */
  check?(result: any, input: Input): unknown;
}

/** Frames, messages and values. */
export const PROTOCOL_ERROR = /^ProtocolError: /;

/** Each target has about this many large inputs in a full run. */
const LARGE_INPUTS = 250;

/** The input that a seed stands for. The extremes have the negative ones. */
export function inputOf({ count, seeds, extremes }: Target, seed: number) {
  const random = seeded(seed);
  const isLarge = (seed + 1) % Math.ceil(count / LARGE_INPUTS) === 0;
  return { input: seed < 0 ? extremes!.at(seed)! : mutate(seeds, random, isLarge), random };
}

/** Every string in a file of vectors whose key matches. */
export function stringsIn(vectors: unknown, key: RegExp): string[] {
  if (typeof vectors !== "object" || vectors === null) return [];
  return Object.entries(vectors).flatMap(([name, value]) =>
    typeof value === "string" ? key.test(name) ? [value] : [] : stringsIn(value, key)
  );
}

/** Likewise for bytes. Long ones are mostly filler, and would only slow the run. */
export function bytesIn(vectors: unknown, key: RegExp): Input[] {
  return stringsIn(vectors, key).filter(({ length }) => length < 6000).map(hex);
}

export const hex = (text: string) => Uint8Array.fromHex(text.replaceAll(" ", ""));

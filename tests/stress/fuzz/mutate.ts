import { concat } from "../../../protocol/byte_writer.ts";
import { bytes } from "../../helpers.ts";

export type Random = (limit: number) => number;
export type Input = Uint8Array<ArrayBuffer>;

/** Linear work on this much takes milliseconds, and quadratic work longer than the deadline. */
export const LARGE_BYTES = 400_000;

const EDGES = [0, 1, 2, 63, 64, 127, 128, 255, 1023, 0x7fff, 0xffff, 2 ** 24, 2 ** 31, 2 ** 32];

const TOKENS = [
  ..." \t\n\r\0\\\"'`[]{},;:=/.-_%@#é世😀\uFEFF",
  ..."__proto__ constructor toString null [] {} -1 0.5 1e999 9223372036854775808 \\u".split(" "),
].map(bytes);

export const pick = <T>(items: readonly T[], random: Random) => items[random(items.length)];

const noise = (size: number, random: Random) => new Uint8Array(size).map(() => random(256));

/** A length or a count at the edge of a range, as any of our formats would write it. */
function edgeNumber(random: Random, remaining: number) {
  let value = (random(3) ? pick(EDGES, random) : remaining) - random(2);
  const width = pick([0, 1, 2, 4, 4, 8], random);
  if (width > 0) {
    const whole = new Uint8Array(BigInt64Array.of(BigInt(value)).buffer, 0, width);
    return random(4) ? whole.reverse() : whole;
  }
  const varint = [];
  for (value >>>= 0; value >= 0x80; value >>>= 7) varint.push(value | 0x80);
  return Uint8Array.of(...varint, value);
}

export function repeat(piece: Uint8Array, times: number) {
  const whole = new Uint8Array(piece.length * times);
  whole.set(piece.subarray(0, whole.length));
  for (let filled = piece.length; filled < whole.length; filled *= 2) {
    whole.copyWithin(filled, 0, filled);
  }
  return whole;
}

/** Changes one place. Repeating a piece is what makes deep nesting, long lists and long runs. */
function edit(input: Input, seeds: readonly Input[], random: Random, growTo = 0): Input {
  const at = random(input.length + 1);
  const span = 1 + random(pick([2, 8, 64], random));
  const put = (piece: Uint8Array, replaced = 0) =>
    concat([input.subarray(0, at), piece, input.subarray(at + replaced)]);
  const overwrite = (piece: Uint8Array) => put(piece, piece.length);
  const donor = pick(seeds, random);
  const piece = random(3) ? input.subarray(at, at + span) : pick(TOKENS, random);
  if (growTo) return put(repeat(piece, Math.floor(growTo / (piece.length || 1))));
  const edits = [
    () => overwrite(Uint8Array.of(input[at] ^ 1 << random(8))),
    () => overwrite(Uint8Array.of(input[at] + random(9) - 4)),
    () => overwrite(noise(1 + random(4), random)),
    () => overwrite(edgeNumber(random, input.length - at)),
    () => put(edgeNumber(random, input.length - at), 1),
    () => put(pick(TOKENS, random), random(2) * span),
    () => put(new Uint8Array(0), span),
    () => input.slice(0, at),
    () => put(repeat(piece, 1 + random(pick([4, 4, 4, 100], random)))),
    () => put(donor.subarray(random(donor.length + 1)).subarray(0, 4 * span), random(2) * span),
    () => put(donor.subarray(random(2) * random(donor.length + 1)), Infinity),
  ];
  return pick(edits, random)();
}

/** One of `seeds` after a few edits, or now and then plain noise. */
export function mutate(seeds: readonly Input[], random: Random, isLarge: boolean): Input {
  let input = random(50) ? pick(seeds, random) : noise(random(64), random);
  const edits = pick([1, 1, 1, 2, 2, 3, 6], random) - +isLarge;
  for (let i = 0; i < edits; i++) input = edit(input, seeds, random);
  return isLarge ? edit(input, seeds, random, LARGE_BYTES) : input;
}

/** The same bytes, as a socket might give them. */
export function chunked(input: Input, random: Random) {
  const [chunks, most] = [[] as Input[], 1 + random(input.length + 1)];
  for (let at = 0; at < input.length;) chunks.push(input.subarray(at, at += 1 + random(most)));
  return chunks;
}

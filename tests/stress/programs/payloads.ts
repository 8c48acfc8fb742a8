// Every request and answer follows from the id of its operation, so a mix-up cannot pass.

import { pattern } from "../../helpers.ts";

export const CHUNKS = 3;
export const ITEMS = 5;

export const idOf = (bytes: Uint8Array) =>
  new DataView(bytes.buffer, bytes.byteOffset).getUint32(0);
export const isSlow = (id: number) => id % 53 === 0;
export const isRefused = (id: number) => id % 97 === 0;

/** Part 0 is the request, and the others are answers. Most are small, and a few span many reads. */
export function payload(id: number, part = 0) {
  const hash = Math.imul(id + 1, 0x9e3779b1 + 2 * part) >>> 8;
  const size = hash % (hash % 1009 === 0 ? 600_000 : hash % 31 === 0 ? 9000 : 60);
  const bytes = pattern(5 + size, id + part);
  bytes.set([id >> 24, id >> 16, id >> 8, id, part]);
  return bytes;
}

export function checkPayload(bytes: Uint8Array, id: number, part = 0) {
  const expected = payload(id, part);
  let at = 0;
  while (at < expected.length && bytes[at] === expected[at]) at++;
  if (at === expected.length && at === bytes.length) return;
  throw new Error(`Part ${part} of operation ${id} is wrong at byte ${at} of ${bytes.length}`);
}

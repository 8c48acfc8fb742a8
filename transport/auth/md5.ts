// MD5, from RFC 1321. DIGEST-MD5 needs it and WebCrypto lacks it. Use it for nothing else.

import type { Bytes } from "../../protocol/byte_reader.ts";

const SHIFTS = [[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]];

let sines: number[] | undefined;

export function md5(message: Uint8Array): Bytes {
  sines ??= Array.from({ length: 64 }, (_, i) => Math.floor(Math.abs(Math.sin(i + 1)) * 2 ** 32));
  const padded = new Uint8Array((message.length + 8 >> 6) + 1 << 6);
  const view = new DataView(padded.buffer);
  padded.set(message);
  padded[message.length] = 0x80;
  view.setBigUint64(padded.length - 8, BigInt(message.length) * 8n, true);

  let state = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476];
  for (let block = 0; block < padded.length; block += 64) {
    let [a, b, c, d] = state;
    for (let step = 0; step < 64; step++) {
      const round = step >> 4;
      const mix = [b & c | ~b & d, b & d | c & ~d, b ^ c ^ d, c ^ (b | ~d)][round];
      const word = [step, 5 * step + 1, 3 * step + 5, 7 * step][round] & 15;
      const sum = a + mix + sines[step] + view.getUint32(block + 4 * word, true) | 0;
      const shift = SHIFTS[round][step & 3];
      [a, b, c, d] = [d, b + (sum << shift | sum >>> 32 - shift) | 0, b, c];
    }
    state = [a, b, c, d].map((value, i) => state[i] + value | 0);
  }
  state.forEach((value, i) => view.setInt32(4 * i, value, true));
  return padded.slice(0, 16);
}

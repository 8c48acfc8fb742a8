const CACHE_SLOTS = 2048;
const cache: (string | undefined)[] = [];

/**
 * Reads short text of seven bits a byte, faster than a `TextDecoder` can be called. Text that
 * `isCommon`, such as a property or class name, is remembered: the string then comes back already
 * hashed, which makes looking it up fast too.
 */
export function asciiAt(bytes: Uint8Array, at: number, length: number, isCommon: boolean): string {
  if (!isCommon) return build(bytes, at, length);
  if (cache.length === 0) { for (let i = 0; i < CACHE_SLOTS; i++) cache.push(undefined); }
  let hash = length;
  for (let i = 0; i < length; i++) hash = Math.imul(hash, 31) + bytes[at + i] | 0;
  const slot = hash & (CACHE_SLOTS - 1);
  const known = cache[slot];
  if (known?.length === length) {
    let i = 0;
    while (i < length && known.charCodeAt(i) === (bytes[at + i] & 0x7f)) i++;
    if (i === length) return known;
  }
  return cache[slot] = build(bytes, at, length);
}

function build(bytes: Uint8Array, at: number, length: number): string {
  const units: number[] = new Array(length);
  for (let i = 0; i < length; i++) units[i] = bytes[at + i] & 0x7f;
  return String.fromCharCode.apply(null, units);
}

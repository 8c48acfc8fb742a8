const CACHE_BITS = 11;
const cache: ({ text: string; bytes: number[] } | undefined)[] = [];

/** An array for each length. */
const scratch: number[][] = [];

/**
 * Reads short text of seven bits a byte, faster than a `TextDecoder` can be called. Text that
 * `isCommon`, such as a property or class name, is remembered: the string then comes back already
 * hashed, which makes looking it up fast too.
 */
export function asciiAt(bytes: Uint8Array, at: number, length: number, isCommon: boolean): string {
  if (!isCommon || length === 0) return build(bytes, at, length);
  if (cache.length === 0) { for (let i = 0; i < 1 << CACHE_BITS; i++) cache.push(undefined); }
  let hash = length;
  for (let i = 0; i < length; i++) hash = Math.imul(hash, 31) + bytes[at + i] | 0;
  const slot = hash & (1 << CACHE_BITS) - 1;
  const known = cache[slot];
  if (known?.bytes.length === length) {
    let i = 0;
    while (i < length && known.bytes[i] === bytes[at + i]) i++;
    if (i === length) return known.text;
  }
  const text = build(bytes, at, length);
  const copy = new Array<number>(length);
  for (let i = 0; i < length; i++) copy[i] = bytes[at + i];
  cache[slot] = { text, bytes: copy };
  return text;
}

function build(bytes: Uint8Array, at: number, length: number): string {
  const units = scratch[length] ??= new Array(length).fill(0);
  for (let i = 0; i < length; i++) units[i] = bytes[at + i] & 0x7f;
  return String.fromCharCode.apply(null, units);
}

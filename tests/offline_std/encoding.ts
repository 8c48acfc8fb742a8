// Stands in for @std/encoding where JSR cannot be reached. `deno task test:jsr` uses the real one.

export function encodeHex(bytes: Uint8Array): string {
  return bytes.toHex();
}

export function decodeHex(hex: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.fromHex(hex);
}

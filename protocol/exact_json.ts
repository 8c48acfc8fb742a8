/** `JSON.parse`, except that a whole number too large for a double becomes a bigint. */
// deno-lint-ignore no-explicit-any
export function parseExactJson(text: string): any {
  const revive = (_key: string, value: unknown, { source = "" }: { source?: string } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
  return JSON.parse(text, revive);
}

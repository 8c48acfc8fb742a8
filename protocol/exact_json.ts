/** `JSON.parse`, except that a whole number too large for a double becomes a bigint. */
// deno-lint-ignore no-explicit-any
export function parseExactJson(text: string): any {
  const revive = (_key: string, value: unknown, { source = "" }: { source?: string } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
  try {
    return JSON.parse(text, revive);
  } catch (cause) {
    // With a reviver, parsing recurses.
    if (!(cause instanceof RangeError)) throw cause;
    throw new SyntaxError("The JSON is nested too deep", { cause });
  }
}

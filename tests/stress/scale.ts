/** CI runs `deno task stress -- --short`. */
const IS_SHORT = Deno.args.includes("--short");

/** The size of a load: in full, or in the short form. */
export function scaled<T>(full: T, short: T): T {
  return IS_SHORT ? short : full;
}

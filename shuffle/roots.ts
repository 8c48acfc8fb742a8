import { messageOf } from "../transport/errors.ts";

/** The directory of the state: wherever it already is, so that adding or reordering roots loses no registration. */
export function defaultState(roots: readonly string[]): string {
  const name = "flintwire-shuffle-state";
  const holdsIt = (root: string) => Deno.readDirSync(root).some((entry) => entry.name === name);
  const holders = [...new Set(roots)].filter(holdsIt);
  if (holders.length > 1) {
    throw new Error(`Cannot choose the state: ${holders.join(" and ")} each have a ${name}`);
  }
  return `${holders[0] ?? roots[0]}/${name}`;
}

/** The real path of a directory that we can list. */
export function checkRoot(root: string): string {
  try {
    Deno.readDirSync(root).next();
    return Deno.realPathSync(root);
  } catch (cause) {
    throw new TypeError(`Cannot use ${root} as a root: ${messageOf(cause).split(":")[0]}`, {
      cause,
    });
  }
}

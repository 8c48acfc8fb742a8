import type { CallContext } from "./types.ts";

let current: CallContext | undefined;

/**
 * In an endpoint's method: who is calling, and the call's signal. JavaScript has no way to carry
 * this across an `await`, so call it first and keep the result.
 */
export function callContext(): CallContext {
  if (current) return current;
  throw new Error("Cannot tell the call: use callContext() in a method, before its first await");
}

export function inContext<T>(context: CallContext | undefined, run: () => T): T {
  const outer = current;
  current = context;
  try {
    return run();
  } finally {
    current = outer;
  }
}

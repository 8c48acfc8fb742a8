// A module of endpoints: `flintwire serve examples/math.ts` serves each exported object.

import { RpcError } from "../mod.ts";

export const math = {
  add: (a: number, b: number): number => a + b,

  divide(a: number, b: number): number {
    if (b === 0) throw new RpcError("Cannot divide by zero", { code: "domain" });
    return a / b;
  },

  async *count(limit: number): AsyncGenerator<number> {
    for (let n = 1; n <= limit; n++) yield n;
  },
};

// The endpoint that Deno, a browser's Worker and workerd each serve.

import { callContext, RpcError } from "../../../mod.ts";

/** What the caller offers in return. */
export interface Caller {
  double(n: number): number;
  hear(event: string): void;
}

const caller = () => callContext().peer.endpointRef<Caller>("caller");

export const service = {
  echo: (value: unknown) => value,

  whoAmI: () => callContext().identity,

  refuse() {
    throw new RpcError("No", { code: "refused", data: [1] });
  },

  async doublePlusOne(n: number) {
    return await caller().double(n) + 1;
  },

  async sum(numbers: AsyncIterable<number>) {
    let total = 0;
    for await (const n of numbers) total += n;
    return total;
  },

  mirror: (bytes: ReadableStream<Uint8Array>) => bytes,

  async *naturals() {
    const { hear } = caller();
    try {
      for (let n = 0;; n++) yield n;
    } finally {
      hear("producer stopped");
    }
  },

  async hang(label: string) {
    const { hear } = caller();
    const { signal } = callContext();
    hear(`${label} started`);
    await new Promise((resolve) => signal.onabort = resolve);
    hear(`${label} aborted`);
  },
};

// The client whose bundle is weighed.

import type { math } from "../../../examples/math.ts";
import { RpcClient, withOptions } from "../../../mod.ts";

export async function countToSum(address: string): Promise<number[]> {
  const env = await RpcClient.create();
  try {
    const remote = await env.setupEndpointRef<typeof math>(address);
    const sum = await withOptions(remote, { timeoutMs: 10_000 }).add(1, 2);
    return await Array.fromAsync(remote.count(sum));
  } finally {
    await env.close();
  }
}

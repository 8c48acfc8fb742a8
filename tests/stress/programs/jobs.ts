import type { JobContext } from "../../../mod.ts";
import { checkPayload, idOf, isSlow, payload } from "./payloads.ts";

/** Executors are processes of their own, so they note their runs in a file. */
export async function answer({ request, log }: { request: Uint8Array; log?: string }) {
  const id = idOf(request);
  checkPayload(request, id);
  if (log) Deno.writeFileSync(log, new Uint8Array(Uint32Array.of(id).buffer), { append: true });
  if (isSlow(id)) await new Promise((resolve) => setTimeout(resolve, 3));
  return payload(id, 1);
}

export const sizeOf = (bytes: Uint8Array) => bytes.length;
export const zeros = (size: number) => new Uint8Array(size);
export const nothing = () => {};

export async function tasks(count: number, job: JobContext) {
  return (await job.map("nothing", new Array(count).fill(0))).length;
}

export function counters(count: number, job: JobContext) {
  for (let i = 0; i < count; i++) job.counters.increment("group", `${i}`);
}

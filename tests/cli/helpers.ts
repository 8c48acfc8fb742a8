import { assert, assertEquals, assertMatch } from "@std/assert";
import { Child, CLI, run } from "../process.ts";

export const cli = (args: string[], options = {}) =>
  run(Deno.execPath(), [...CLI, ...args], options);
export const start = (...args: string[]) => new Child(Deno.execPath(), [...CLI, ...args]);

export async function assertFails(args: string[], code: number, pattern: RegExp, options = {}) {
  const result = await cli(args, options);
  assertEquals([result.code, result.stdout], [code, ""], `${args}`);
  assertMatch(result.stderr, /^flintwire: .+\n$/);
  assertMatch(result.stderr, pattern);
  assert(!result.stderr.includes("hunter2"));
}

export async function assertObservable(httpPort: number, metric = /^flintwire_connections 0$/m) {
  const get = async (path: string) =>
    await (await fetch(`http://127.0.0.1:${httpPort}${path}`)).text();
  assertEquals(await get("/healthz"), "ok\n");
  assertMatch(await get("/metrics"), metric);
}

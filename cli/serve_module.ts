import type { TransportConf } from "../conf/transport_conf.ts";
import { methodsOf } from "../rpc/endpoint.ts";
import { RpcEnv } from "../rpc/rpc_env.ts";
import { toHostPort } from "../transport/carriers/address.ts";
import { messageOf } from "../transport/errors.ts";
import type { Thread } from "../transport/threads/thread.ts";
import { asUsage, UsageError } from "./command.ts";
import { threadOf } from "./thread_of.ts";

/** Imports a user's module, to serve its exports. */
export async function endpointsOf(url: URL, conf: TransportConf, files?: string): Promise<Thread> {
  const exports = await import(url.href).catch((cause) => {
    throw new Error(`Cannot load ${url}: ${messageOf(cause).split("\n")[0]}`, { cause });
  });
  const endpoints = findEndpoints(url, exports);
  return threadOf(async (where) => {
    const env = await RpcEnv.create({ ...where, port: where.port ?? 0, conf });
    for (const [name, endpoint] of endpoints) env.setupEndpoint(name, endpoint);
    if (files) asUsage(() => env.fileServer.addDirectory("/files", files), "--files: ");
    if (where.sharing !== "next") {
      console.error("%s", `Endpoints: ${endpoints.map(([name]) => name).join(", ")}`);
    }
    return Object.assign(env, { hostname: toHostPort(env.address).hostname });
  });
}

function findEndpoints(url: URL, exports: Record<string, unknown>): (readonly [string, object])[] {
  const stem = decodeURIComponent(url.pathname).replace(/^.*\/|\.[^./]*$/g, "");
  const entries = Object.entries(exports);
  const isClass = (value: unknown) => /^class\b/.test(`${value}`);
  const functions = entries.filter(([, value]) => typeof value === "function" && !isClass(value));
  const objects = entries.filter((entry): entry is [string, object] => hasMethods(entry[1]))
    .map(([name, value]) => [name === "default" ? stem : name, value] as const);
  if (functions.length > 0 && !objects.some(([name]) => name === stem)) {
    objects.push([stem, Object.fromEntries(functions)]);
  }
  if (objects.length === 0) {
    throw new UsageError(`${url} exports no object or function to serve`);
  }
  return objects;
}

function hasMethods(value: unknown): boolean {
  return typeof value === "object" && value !== null && methodsOf(value).size > 0;
}

// A Worker that serves WebSockets from one environment, and runs a client when it is posted to.

import { callContext, RpcEnv } from "../../../mod.ts";
import { exercise, submit, whoAmI } from "./exercise.ts";
import { service } from "./service.ts";

type WorkerContext = { waitUntil(work: Promise<unknown>): void };

const env = await RpcEnv.create();
env.setupEndpoint("service", service);
env.setupEndpoint("turns", {
  async echo(value: number) {
    await new Promise((resolve) => setTimeout(resolve, 2));
    return value;
  },
  async outlast() {
    const { peer, signal } = callContext();
    peer.endpointRef("caller").hear("started");
    await new Promise((resolve) => signal.onabort = resolve);
    await new Promise((resolve) => setTimeout(resolve, 100));
  },
}, { serial: true });
const upgrade = env.webSocketHandler({
  authenticate: ({ headers }) => headers.get("authorization") ?? "anonymous",
});

const PROGRAMS = {
  exercise,
  submit,
  whoAmI,
  connections: () => env.peers.length,
  foreignGlobals: () => ["process", "Buffer", "Deno"].filter((name) => name in globalThis),
};

export default {
  async fetch(request: Request, bindings: unknown, context: WorkerContext): Promise<Response> {
    if (request.method !== "POST") return upgrade(request, bindings, context);
    const [name, address, token] = await request.json();
    try {
      const value = await PROGRAMS[name as keyof typeof PROGRAMS](address, token);
      return Response.json({ value });
    } catch (error) {
      return Response.json({ error: `${error}` });
    }
  },
};

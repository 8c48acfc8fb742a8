// A Worker that serves an endpoint at /rpc, and calls another's at /count. docs/edge.md has the steps.

import { RpcEnv } from "../../mod.ts";
import { math } from "../math.ts";

interface Bindings {
  /** What callers must show. Keep it in a secret of the Worker's, and out of any page. */
  TOKEN?: string;
  /** Another `math`, as `ws://math@HOST/PATH`. */
  UPSTREAM?: string;
}

interface Context {
  waitUntil(work: Promise<unknown>): void;
}

// One environment serves every request: each connection stays within the request that opened it.
const server = await RpcEnv.create();
server.setupEndpoint("math", math);

/** Compares digests, so that the time it takes says nothing about the token. */
async function isAllowed(request: Request, { TOKEN }: Bindings): Promise<boolean> {
  const digest = async (text: string) =>
    new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))).toHex();
  const shown = request.headers.get("authorization") ?? "";
  return !!TOKEN && await digest(shown) === await digest(`Bearer ${TOKEN}`);
}

async function countUpstream(address: string): Promise<number[]> {
  // A Worker cannot use one request's socket in another, so each request dials for itself.
  await using client = await RpcEnv.create();
  const remote = await client.setupEndpointRef<typeof math>(address);
  return await Array.fromAsync(remote.count(await remote.add(2, 3)));
}

export default {
  async fetch(request: Request, bindings: Bindings, context: Context): Promise<Response> {
    const { pathname } = new URL(request.url);
    const authenticate = (request: Request) => isAllowed(request, bindings);
    if (pathname === "/rpc") {
      return server.webSocketHandler({ authenticate })(request, bindings, context);
    }
    if (pathname === "/count" && bindings.UPSTREAM) {
      if (!await authenticate(request)) return new Response("Unauthorized\n", { status: 401 });
      return Response.json(await countUpstream(bindings.UPSTREAM));
    }
    return new Response("Not found\n", { status: 404 });
  },
};

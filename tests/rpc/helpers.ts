import { type EndpointOptions, memoryPair, RpcEnv, type RpcEnvOptions } from "../../mod.ts";

/** Two environments joined in memory, with `endpoint` on one and a reference on the other. */
export async function served<T extends object>(
  endpoint: T,
  { endpointOptions, ...options }: RpcEnvOptions & { endpointOptions?: EndpointOptions<T> } = {},
) {
  const errors: Error[] = [];
  const onError = (error: unknown) => errors.push(error as Error);
  const [server, client] = await Promise.all(
    [1, 2].map(() => RpcEnv.create({ onError, ...options })),
  );
  const [near, far] = memoryPair();
  server.setupEndpoint("it", endpoint, endpointOptions);
  server.accept(far, { identity: "ada" });
  const remote = await client.setupEndpointRef<T>(near, { name: "it" });
  const dispose = async () =>
    void await Promise.all([client, server].map((env) => env.close({ timeoutMs: 100 })));
  return { server, client, remote, errors, [Symbol.asyncDispose]: dispose };
}

export const aborted = (signal: AbortSignal) =>
  new Promise<void>((resolve) =>
    signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())
  );

/** An endless source that says how far it got, and whether it was let go. */
export function counter(item: (n: number) => unknown = (n) => n) {
  const state = { produced: 0, isStopped: false };
  async function* count() {
    try {
      while (true) yield item(state.produced++);
    } finally {
      state.isStopped = true;
    }
  }
  return Object.assign(state, { count });
}

export function serveHttp(
  handler: (request: Request, info: unknown) => Promise<Response>,
  port = 0,
) {
  const server = Deno.serve({ hostname: "127.0.0.1", port, onListen() {} }, handler);
  return Object.assign(server, { host: `127.0.0.1:${server.addr.port}` });
}

import { math } from "../../examples/math.ts";
import { RemoteDriver, RpcEnv } from "../../mod.ts";
import { pathOf } from "../process.ts";
import { service } from "./programs/service.ts";

/** The Deno side: endpoints at /open, the same for Ada alone at /private, a driver, and scripts. */
export async function startBackend(scripts: Record<string, string> = {}) {
  await using running = new AsyncDisposableStack();
  const routes: Record<string, (request: Request) => Response | Promise<Response>> = {
    "/": () => new Response("<!DOCTYPE html>", { headers: { "content-type": "text/html" } }),
    "/sign-in": () => new Response(null, { headers: { "set-cookie": "id=ada; HttpOnly" } }),
  };
  const { addr } = running.use(
    Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
      const { pathname } = new URL(request.url);
      const headers = { "content-type": "text/javascript" };
      if (pathname in scripts) return new Response(scripts[pathname], { headers });
      return routes[pathname]?.(request) ?? new Response(null, { status: 404 });
    }),
  );

  const env = running.use(await RpcEnv.create());
  env.setupEndpoint("service", service);
  env.setupEndpoint("math", math);
  routes["/open"] = env.webSocketHandler();
  routes["/private"] = env.webSocketHandler({
    authenticate: ({ headers }) =>
      (headers.get("cookie") === "id=ada" && "Ada, by cookie") ||
      (headers.get("authorization") === "Bearer ada" && "Ada, by token"),
  });
  const jobs = pathOf("examples/primes.ts");
  routes["/driver"] = running.use(await RemoteDriver.create({ jobs, executors: 1 }))
    .webSocketHandler();

  const stack = running.move();
  const { port } = addr;
  return { port, host: `127.0.0.1:${port}`, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

import type { ConfigSource } from "../conf/config_provider.ts";
import { SecurityConf } from "../conf/security_conf.ts";
import { int } from "../conf/setting.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import { formatHostPort, isLoopback, LOOPBACK } from "../transport/carriers/address.ts";
import { ACCEPT_RETRY_MS } from "../transport/carriers/listener.ts";
import type { WebSocketHandler, WebSocketOptions } from "../transport/carriers/upgrade.ts";
import { makeRoomAfter } from "../transport/descriptors.ts";
import { messageOf } from "../transport/errors.ts";
import type { Metric } from "../transport/threads/thread.ts";
import { type Awaitable, delay, ignore } from "../transport/waiting.ts";
import { type Arguments, asUsage, type Option } from "./command.ts";
import { metricsPage } from "./metrics.ts";
import { warn } from "./terminal.ts";

export const HTTP_OPTIONS = {
  "http-port": { value: "PORT", help: "Serve WebSocket clients, /healthz and /metrics here." },
  "origin": { value: "URL", help: "Let pages from this origin connect. May repeat." },
} satisfies Record<string, Option>;

interface Served {
  webSocketHandler(options: WebSocketOptions): WebSocketHandler;
  metrics?(): Awaitable<Metric[]>;
  /** Whether it is healthy. */
  isOpen(): boolean;
}

/** Serves WebSockets, health and metrics on `--http-port`, if there is one, until the process exits. */
export function serveHttp(
  args: Arguments,
  { hostname = LOOPBACK }: { hostname?: string },
  conf: ConfigSource,
  served: Served,
  port: number | undefined = args.parsed("http-port", int(0, 65535)),
): { url: string } | undefined {
  if (port === undefined) return undefined;
  const origins = args.all("origin");
  const handler = asUsage(() => served.webSocketHandler({ origins }));
  const onError = (error: unknown) => (warn(error), new Response(null, { status: 500 }));
  const tls = new SecurityConf(new TransportConf("rpc", conf)).serverTls();
  const options = { ...tls, hostname, port, onListen() {}, onError };
  const respond: Deno.ServeHandler = async (request, info) => {
    const { host, hostname: name, pathname } = new URL(request.url);
    if (pathname === "/healthz") {
      return served.isOpen() ? new Response("ok\n") : new Response("Closing\n", { status: 503 });
    }
    if (pathname === "/metrics") return metricsPage(await served.metrics?.() ?? []);
    // We serve no page, so one that claims our origin under a name has rebound that name to us.
    const page = URL.parse(request.headers.get("origin") ?? "");
    const isRebound = page?.host === host && !isLoopback(name.replace(/[[\]]/g, "")) &&
      !origins.some((origin) => URL.parse(origin)?.origin === page.origin);
    return isRebound
      ? new Response("This origin is not listed\n", { status: 403 })
      : handler(request, info);
  };
  try {
    const server = Deno.serve(options, respond);
    revive(server, () => Deno.serve({ ...options, port: server.addr.port }, respond));
    return { url: `${tls ? "wss" : "ws"}://${formatHostPort(server.addr)}` };
  } catch (cause) {
    throw new Error(`Cannot listen on ${formatHostPort(options)}: ${messageOf(cause)}`, { cause });
  }
}

/**
 * `Deno.serve` stops accepting when it finds no descriptor for a client. Shutting it down closes
 * all of its sockets, which is the only way to be rid of those that never send a request.
 */
async function revive(server: Deno.HttpServer, serve: () => Deno.HttpServer): Promise<never> {
  for (let current = Promise.resolve(server);; current = delay(ACCEPT_RETRY_MS).then(serve)) {
    await current.then(({ finished }) => finished).catch((cause) => {
      makeRoomAfter(cause);
      warn(`Restarting the HTTP port: ${messageOf(cause)}`);
    });
    // Not awaited, since that waits for answers that a peer need never take.
    current.then((failed) => failed.shutdown()).catch(ignore);
  }
}

/** The lines that say that a command is ready. */
export function announce(...urls: (string | undefined)[]): void {
  console.log("%s", urls.filter(Boolean).map((url) => `Listening on ${url}`).join("\n"));
}

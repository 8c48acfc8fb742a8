import { RpcError } from "../errors.ts";
import type { ErrorListener } from "../failures.ts";
import { toIdentity } from "../handshake.ts";
import { type Awaitable, delay } from "../waiting.ts";
import { formatHostPort } from "./address.ts";
import type { Carrier } from "./carrier.ts";
import { limitClosing } from "./closing_socket.ts";
import { SUBPROTOCOL, TOKEN_PREFIX, webSocketCarrier } from "./websocket.ts";

/** Who may open a WebSocket. */
export interface WebSocketOptions {
  /**
   * Runs before the upgrade, and gives the caller's identity. Giving `undefined`, `null` or
   * `false`, or throwing, refuses it. A client's token is in `Authorization: Bearer TOKEN`.
   */
  authenticate?(request: Request): Awaitable<unknown>;
  /** The origins, such as `https://app.example`, whose pages may connect besides the server's own. */
  origins?: readonly string[];
}

/** Fits `Deno.serve`, and a Worker's `fetch`, which must pass on all three of its arguments. */
export type WebSocketHandler = (
  request: Request,
  info?: unknown,
  context?: { waitUntil(work: Promise<unknown>): void },
) => Promise<Response>;

/** Takes the connections that a handler has let in. */
interface WebSocketSink {
  /** Whether to refuse a request that has not come through TLS. */
  readonly needsTls?: boolean;
  /** False once it has closed. */
  isOpen(): boolean;
  accept(carrier: Carrier, identity: unknown): void;
  readonly onError: ErrorListener;
}

/** How long a method may go on in a Worker after its caller has gone. */
const WORKER_GRACE_MS = 25_000;

declare const WebSocketPair: new () => Record<0 | 1, WebSocket & { accept(): void }>;

export function upgradeHandler(options: WebSocketOptions, sink: WebSocketSink): WebSocketHandler {
  const origins = options.origins?.map(toOrigin) ?? [];
  return async (request, info, context) => {
    if (request.headers.get("upgrade")?.toLowerCase() !== "websocket") {
      return new Response("Expected a WebSocket\n", {
        status: 426,
        headers: { upgrade: "websocket" },
      });
    }
    const isSecure = request.url.startsWith("https:");
    if (sink.needsTls && !isSecure) {
      return new Response("The settings require wss://\n", { status: 403 });
    }
    // A browser sends its cookies from any page, so the page has to be one that we trust.
    const origin = request.headers.get("origin");
    if (origin !== null && !origins.includes(origin) && !isSameOrigin(origin, request)) {
      return new Response("This origin is not listed\n", { status: 403 });
    }
    const remote = (info as { remoteAddr?: Deno.NetAddr })?.remoteAddr;
    const address = remote?.port ? formatHostPort(remote) : "a WebSocket";
    const offers =
      request.headers.get("sec-websocket-protocol")?.split(",").map((offer) => offer.trim()) ?? [];
    let identity: unknown;
    if (options.authenticate) {
      const presented = withToken(request, offers);
      try {
        identity = presented && await options.authenticate(presented);
      } catch (error) {
        if (!(error instanceof RpcError)) sink.onError(error, { address });
      }
      if (toIdentity(identity) === undefined) {
        return new Response("Unauthorized\n", { status: 401 });
      }
    }
    if (!sink.isOpen()) return new Response("Closing\n", { status: 503 });
    try {
      const { socket, response } = upgrade(request, offers.find((offer) => offer === SUBPROTOCOL));
      const traits = { isSecure, hasNagle: isSecure && "Deno" in globalThis };
      sink.accept(Object.assign(webSocketCarrier(socket, address), traits), identity);
      context?.waitUntil(outlive(socket));
      return response;
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      return new Response("Not a valid WebSocket request\n", { status: 400 });
    }
  };
}

function upgrade(request: Request, protocol?: string): { socket: WebSocket; response: Response } {
  if ("Deno" in globalThis) {
    const upgraded = Deno.upgradeWebSocket(request, { protocol });
    limitClosing(upgraded.socket);
    return upgraded;
  }
  const { 0: webSocket, 1: socket } = new WebSocketPair();
  const headers = protocol ? { "sec-websocket-protocol": protocol } : undefined;
  socket.accept();
  return {
    socket,
    response: new Response(null, { status: 101, headers, webSocket } as ResponseInit),
  };
}

/**
 * A Worker ends a request with its socket, and drops the request's timers and promises. The
 * connection would then never finish closing, nor a method give up its turn at a serial endpoint.
 */
function outlive(socket: WebSocket): Promise<void> {
  return new Promise((resolve) => {
    socket.addEventListener("close", resolve);
    socket.addEventListener("error", resolve);
  }).then(() => delay(WORKER_GRACE_MS));
}

/** Gives nothing if the token is malformed. */
function withToken(request: Request, offers: readonly string[]): Request | undefined {
  const token = offers.find((offer) => offer.startsWith(TOKEN_PREFIX))?.slice(TOKEN_PREFIX.length);
  if (token === undefined) return request;
  try {
    const headers = new Headers(request.headers);
    const bytes = Uint8Array.fromBase64(token, { alphabet: "base64url" });
    headers.set("authorization", `Bearer ${new TextDecoder().decode(bytes)}`);
    return new Request(request.url, { headers });
  } catch {
    return undefined;
  }
}

/** An http request may have come from an https page, through a proxy, but not the reverse. */
function isSameOrigin(origin: string, request: Request): boolean {
  const { protocol, host } = new URL(request.url);
  return origin === `https://${host}` || origin === `${protocol}//${host}`;
}

function toOrigin(text: string): string {
  const url = URL.parse(text);
  if (url?.host) return `${url.protocol}//${url.host}`;
  throw new TypeError(`Cannot allow the origin ${text}: expected one such as https://app.example`);
}

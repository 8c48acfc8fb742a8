import { isShortage, makeRoomAfter } from "../descriptors.ts";
import { ConnectionError, messageOf } from "../errors.ts";
import { delay } from "../waiting.ts";
import { formatHostPort, LOOPBACK } from "./address.ts";
import type { Carrier } from "./carrier.ts";
import { tcpCarrier } from "./tcp.ts";
import { TlsAcceptor } from "./tls_listener.ts";

/** Where to listen. */
export interface ListenOptions {
  /** The default is 127.0.0.1, which other machines cannot reach. */
  hostname?: string;
  /** The default is 0, which takes a free port. */
  port?: number;
  /** @internal Whether threads share the port, and if so whether this is the first of them. */
  sharing?: "first" | "next";
}

export interface ListenerSettings extends ListenOptions {
  /** Applied if positive. */
  backLog?: number;
  keepAlive?: boolean;
  /** PEM text, to speak TLS with. */
  tls?: { cert: string; key: string };
  onCarrier(carrier: Carrier): void;
  onError(error: unknown): void;
}

/** Out of descriptors, `accept` fails at once, and would spin. */
export const ACCEPT_RETRY_MS = 100;

/** Accepts TCP connections until it is closed. No failed one stops it. */
export class TcpListener {
  readonly hostname: string;
  readonly port: number;
  readonly #listener: Deno.TcpListener;
  readonly #tls: TlsAcceptor | undefined;
  readonly #accepting: Promise<void>;
  #isClosed = false;

  constructor(settings: ListenerSettings) {
    const { hostname = LOOPBACK, port = 0, backLog = 0, sharing } = settings;
    try {
      this.#tls = settings.tls && new TlsAcceptor(settings.tls);
      this.#listener = Deno.listen({
        hostname,
        port: sharing === "first" ? claim(hostname, port) : port,
        ...sharing && { reusePort: true },
        ...backLog > 0 && { tcpBacklog: backLog },
      });
    } catch (cause) {
      this.#tls?.close();
      if (cause instanceof Deno.errors.NotCapable) throw cause;
      const message = `Cannot listen on ${formatHostPort({ hostname, port })}: ${messageOf(cause)}`;
      throw new ConnectionError(message, { cause });
    }
    ({ hostname: this.hostname, port: this.port } = this.#listener.addr);
    this.#accepting = this.#accept(settings);
  }

  close(): Promise<void> {
    if (!this.#isClosed) { for (const listener of [this.#listener, this.#tls]) listener?.close(); }
    this.#isClosed = true;
    return this.#accepting;
  }

  async #accept({ keepAlive, onCarrier, onError }: ListenerSettings): Promise<void> {
    for (let shortages = 0; !this.#isClosed;) {
      try {
        const socket = await this.#listener.accept();
        if (this.#isClosed) socket.close();
        else if (this.#tls) onCarrier(await this.#tls.wrap(socket, keepAlive === true));
        else onCarrier(tcpCarrier(socket, { keepAlive }));
        shortages = 0;
      } catch (error) {
        if (this.#isClosed) return;
        if (isPeerGone(error)) continue;
        const hasRoom = makeRoomAfter(error);
        // A first shortage may pass once newcomers have had their time to speak, and a third is no news.
        if (!isShortage(error) || (!hasRoom && ++shortages === 2)) onError(error);
        await delay(hasRoom ? 0 : ACCEPT_RETRY_MS);
      }
    }
  }
}

/** With `reusePort` alone, a second server would get the port too, and half of the clients. */
function claim(hostname: string, port: number): number {
  using plain = Deno.listen({ hostname, port });
  return plain.addr.port;
}

/** A peer that resets before it is accepted, as some health checks do, must not delay the next. */
function isPeerGone(error: unknown): boolean {
  const { NotConnected, ConnectionReset, ConnectionAborted } = Deno.errors;
  return [NotConnected, ConnectionReset, ConnectionAborted].some((kind) => error instanceof kind);
}

import { formatHostPort } from "./carriers/address.ts";
import type { Carrier } from "./carriers/carrier.ts";
import { type ListenerSettings, TcpListener } from "./carriers/listener.ts";
import type { WebSocketHandler, WebSocketOptions } from "./carriers/upgrade.ts";
import { Clients, type Closable, type Gate, MAX_HANDSHAKES } from "./clients.ts";
import type { WaitOptions } from "./waiting.ts";

type Settings = Omit<ListenerSettings, "onCarrier" | "onError">;

/**
 * A TCP listener and the connections that it has accepted.
 *
 * @internal
 */
export class Server<Client extends Closable> implements AsyncDisposable {
  readonly #listener: TcpListener;
  readonly #clients: Clients<Client>;

  /** @internal */
  constructor(settings: Settings, gate: Gate<Client>) {
    // Under TLS each connection takes three descriptors.
    this.#clients = new Clients(gate, Math.floor(MAX_HANDSHAKES / (settings.tls ? 3 : 1)));
    this.#listener = new TcpListener({
      ...settings,
      onError: (error) => gate.onError(error, { address: formatHostPort(this) }),
      onCarrier: (carrier) => this.#clients.accept(carrier),
    });
  }

  /** The address that it listens on. */
  get hostname(): string {
    return this.#listener.hostname;
  }

  /** The port that it listens on, which is never 0. */
  get port(): number {
    return this.#listener.port;
  }

  /** The open connections, through which the server can call its clients. */
  get clients(): ReadonlySet<Client> {
    return this.#clients.all;
  }

  /** How many clients are connected to it. */
  get connectionCount(): number {
    return this.#clients.all.size;
  }

  /** Lets clients in by WebSocket too, through an HTTP server of yours. They close with this one. */
  webSocketHandler(options?: WebSocketOptions): WebSocketHandler {
    return this.#clients.webSocketHandler(options);
  }

  /** @internal Lets a client in that has come by another way. */
  accept(carrier: Carrier): void {
    this.#clients.accept(carrier);
  }

  /** Stops listening, and closes each connection once its calls have finished. */
  async close(options?: WaitOptions): Promise<void> {
    await Promise.all([this.#listener.close(), this.#clients.close(options)]);
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

import { formatHostPort } from "./carriers/address.ts";
import { type Carrier, nameOf } from "./carriers/carrier.ts";
import { type ListenOptions, TcpListener } from "./carriers/listener.ts";
import type { Services } from "./request_handler.ts";
import type { TransportClient } from "./transport_client.ts";
import type { WaitOptions } from "./waiting.ts";

type Open = (carrier: Carrier, signal: AbortSignal) => Promise<TransportClient>;

/** A TCP listener and the connections it has accepted. Get one from a `TransportContext`. */
export class TransportServer implements AsyncDisposable {
  readonly #listener: TcpListener;
  readonly #clients = new Set<TransportClient>();
  readonly #closing = new AbortController();

  /** @internal */
  constructor({ conf, onError }: Services, { hostname, port }: ListenOptions, open: Open) {
    const { signal } = this.#closing;
    this.#listener = new TcpListener({
      hostname,
      port,
      backLog: conf.backLog,
      keepAlive: conf.enableTcpKeepAlive,
      onError: (error) => onError(error, { address: formatHostPort(this) }),
      onCarrier: (carrier) => {
        open(carrier, signal).then((client) => {
          this.#clients.add(client);
          client.closed.then(() => this.#clients.delete(client));
          if (signal.aborted) client.destroy();
        }, (error) => {
          if (!signal.aborted) onError(error, { address: nameOf(carrier) });
        });
      },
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
  get clients(): ReadonlySet<TransportClient> {
    return this.#clients;
  }

  /** Stops listening, and closes each connection as `TransportClient.close` does. */
  async close(options?: WaitOptions): Promise<void> {
    this.#closing.abort();
    const closing = [...this.#clients].map((client) => client.close(options));
    await Promise.all([this.#listener.close(), ...closing]);
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

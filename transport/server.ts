import { formatHostPort } from "./carriers/address.ts";
import { type Carrier, nameOf } from "./carriers/carrier.ts";
import { type ListenerSettings, TcpListener } from "./carriers/listener.ts";
import type { ErrorListener } from "./failures.ts";
import type { WaitOptions } from "./waiting.ts";

/** A connection, in any wire format. */
export interface Closable {
  readonly closed: Promise<unknown>;
  close(options?: WaitOptions): Promise<void>;
  destroy(reason?: unknown): void;
}

type Settings = Omit<ListenerSettings, "onCarrier" | "onError"> & { onError: ErrorListener };

/** A TCP listener and the connections that it has accepted. */
export class Server<Client extends Closable> implements AsyncDisposable {
  readonly #listener: TcpListener;
  readonly #clients = new Set<Client>();
  readonly #closing = new AbortController();

  /** @internal `open` runs a new connection's handshake, until the signal says that we close. */
  constructor(
    settings: Settings,
    open: (carrier: Carrier, signal: AbortSignal) => Promise<Client>,
  ) {
    const { signal } = this.#closing;
    const { onError } = settings;
    this.#listener = new TcpListener({
      ...settings,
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
  get clients(): ReadonlySet<Client> {
    return this.#clients;
  }

  /** Stops listening, and closes each connection once its calls have finished. */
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

import { type Carrier, nameOf } from "./carriers/carrier.ts";
import {
  upgradeHandler,
  type WebSocketHandler,
  type WebSocketOptions,
} from "./carriers/upgrade.ts";
import type { ErrorListener } from "./failures.ts";
import type { WaitOptions } from "./waiting.ts";

/** A connection, in any wire format. */
export interface Closable {
  readonly closed: Promise<unknown>;
  close(options?: WaitOptions): Promise<void>;
  destroy(reason?: unknown): void;
}

/** Runs a new connection's handshake, until the signal aborts. `identity` is known beforehand. */
export type Open<Client> = (
  carrier: Carrier,
  signal: AbortSignal,
  identity?: unknown,
) => Promise<Client>;

/** The connections that a server has accepted, over any carrier, and those in their handshake. */
export class Clients<Client extends Closable> {
  readonly all: Set<Client> = new Set();

  readonly #open: Open<Client>;
  readonly #onError: ErrorListener;
  readonly #handshakes = new Set<AbortController>();
  #isClosed = false;

  constructor(open: Open<Client>, onError: ErrorListener) {
    this.#open = open;
    this.#onError = onError;
  }

  accept(carrier: Carrier, identity?: unknown): void {
    const handshake = new AbortController();
    this.#handshakes.add(handshake);
    if (this.#isClosed) handshake.abort();
    this.#open(carrier, handshake.signal, identity).then((client) => {
      this.all.add(client);
      client.closed.then(() => this.all.delete(client));
      if (this.#isClosed) client.destroy();
    }, (error) => {
      if (!this.#isClosed) this.#onError(error, { address: nameOf(carrier) });
    }).finally(() => this.#handshakes.delete(handshake));
  }

  webSocketHandler(options: WebSocketOptions = {}): WebSocketHandler {
    return upgradeHandler(options, {
      isOpen: () => !this.#isClosed,
      accept: (carrier, identity) => this.accept(carrier, identity),
      onError: this.#onError,
    });
  }

  async close(options?: WaitOptions): Promise<void> {
    this.#isClosed = true;
    for (const handshake of this.#handshakes) handshake.abort();
    await Promise.all([...this.all].map((client) => client.close(options)));
  }
}

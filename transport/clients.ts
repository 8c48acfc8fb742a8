import { type Carrier, nameOf } from "./carriers/carrier.ts";
import {
  upgradeHandler,
  type WebSocketHandler,
  type WebSocketOptions,
} from "./carriers/upgrade.ts";
import type { ErrorListener } from "./failures.ts";
import { type Admission, toIdentity } from "./handshake.ts";
import type { WaitOptions } from "./waiting.ts";

/** A connection, in any wire format. */
export interface Closable {
  readonly closed: Promise<unknown>;
  close(options?: WaitOptions): Promise<void>;
  destroy(reason?: unknown): void;
}

/** How a server lets a connection in. */
export interface Gate<Client> {
  /** Runs its handshake. */
  open(carrier: Carrier, admission: Admission): Promise<Client>;
  /** Whether a WebSocket must come through `wss://`, given whether `authenticate` vouches for it. */
  needsTls?(isVouchedFor: boolean): boolean;
  readonly onError: ErrorListener;
}

/** How many connections may be in their handshake. */
export const MAX_HANDSHAKES = 512;

/** The connections that a server has accepted, over any carrier, and those in their handshake. */
export class Clients<Client extends Closable> {
  readonly all: Set<Client> = new Set();

  readonly #gate: Gate<Client>;
  readonly #maxHandshakes: number;
  /** Handshakes, oldest first: those whose peer has yet to send a byte, and the others. */
  readonly #silent = new Set<AbortController>();
  readonly #speaking = new Set<AbortController>();
  #isClosed = false;

  constructor(gate: Gate<Client>, maxHandshakes: number = MAX_HANDSHAKES) {
    this.#gate = gate;
    this.#maxHandshakes = maxHandshakes;
  }

  accept(carrier: Carrier, identity?: unknown): void {
    if (this.#silent.size + this.#speaking.size >= this.#maxHandshakes) this.#evict();
    const handshake = new AbortController();
    const { signal } = handshake;
    const onHeard = () => this.#silent.delete(handshake) && this.#speaking.add(handshake);
    if (this.#isClosed) handshake.abort();
    this.#silent.add(handshake);
    this.#gate.open(carrier, { signal, identity: toIdentity(identity), onHeard }).then((client) => {
      this.all.add(client);
      client.closed.then(() => this.all.delete(client));
      if (signal.aborted) client.destroy();
    }, (error) => {
      // A health check that connects and leaves is not worth a line, nor each of a flood.
      const isNoise = signal.aborted || (this.#silent.has(handshake) && /hung up/.test(`${error}`));
      if (!isNoise) this.#gate.onError(error, { address: nameOf(carrier) });
    }).finally(() => this.#forget(handshake));
  }

  webSocketHandler(options: WebSocketOptions = {}): WebSocketHandler {
    return upgradeHandler(options, {
      needsTls: this.#gate.needsTls?.(options.authenticate !== undefined),
      isOpen: () => !this.#isClosed,
      accept: (carrier, identity) => this.accept(carrier, identity),
      onError: this.#gate.onError,
    });
  }

  async close(options?: WaitOptions): Promise<void> {
    this.#isClosed = true;
    for (const handshake of [...this.#silent, ...this.#speaking]) handshake.abort();
    await Promise.all([...this.all].map((client) => client.close(options)));
  }

  /**
   * Makes room by dropping an old handshake and not the newcomer, so that stalled ones cannot lock
   * out a proper client. The larger group pays, so that neither kind can crowd out the other.
   */
  #evict(): void {
    const [oldest] = this.#silent.size >= this.#speaking.size ? this.#silent : this.#speaking;
    this.#forget(oldest);
    oldest.abort();
  }

  #forget(handshake: AbortController): void {
    this.#silent.delete(handshake);
    this.#speaking.delete(handshake);
  }
}

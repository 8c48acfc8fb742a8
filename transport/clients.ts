import { type Carrier, nameOf } from "./carriers/carrier.ts";
import {
  upgradeHandler,
  type WebSocketHandler,
  type WebSocketOptions,
} from "./carriers/upgrade.ts";
import { Holdings, type Watched } from "./connection/holdings.ts";
import { addTenant, keepReserve, removeTenant, type Tenant } from "./descriptors.ts";
import type { ErrorListener } from "./failures.ts";
import { type Admission, toIdentity } from "./handshake.ts";
import type { WaitOptions } from "./waiting.ts";

/** A connection, in any wire format. */
export interface Closable {
  readonly closed: Promise<unknown>;
  /** What it runs on, unless it only passes bytes on. */
  readonly connection?: Watched;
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

/** Shared by every server of a thread, as its memory is. */
let holdings: Holdings | undefined;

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
    const tenant = new Accepted(handshake);
    keepReserve();
    addTenant(tenant);
    this.#silent.add(handshake);
    this.#gate.open(carrier, { signal, identity: toIdentity(identity), onHeard }).then((client) => {
      this.all.add(client);
      tenant.client = client;
      if (client.connection) (holdings ??= new Holdings()).watch(client.connection);
      client.closed.then(() => {
        this.all.delete(client);
        removeTenant(tenant);
      });
      if (signal.aborted) client.destroy();
    }, (error) => {
      removeTenant(tenant);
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

/** A connection as a holder of a descriptor, from the start of its handshake. */
class Accepted implements Tenant {
  client: Closable | undefined;
  readonly #handshake: AbortController;
  readonly #acceptedAt = performance.now();

  constructor(handshake: AbortController) {
    this.#handshake = handshake;
  }

  get isMute(): boolean {
    return !this.client || this.client.connection?.parts.pipeline.lastMessage === 0;
  }

  get quietSince(): number {
    if (this.isMute) return this.#acceptedAt;
    if (!this.client!.connection) return Infinity; // A bridge cannot tell where a call ends.
    const { pipeline, outbox, inbox } = this.client!.connection.parts;
    if (inbox.isBusy && !outbox.isBusy) return Infinity;
    // Trickling a frame that never ends must not pass for work.
    return pipeline.unframedBytes > 0 ? pipeline.lastMessage : pipeline.lastActive;
  }

  evict(): void {
    if (!this.client) return this.#handshake.abort();
    this.client.destroy(new Error("it was idle, and descriptors are running out"));
  }
}

import type { TransportConf } from "../conf/transport_conf.ts";
import { type Address, isCarrier, keyOf } from "./carriers/address.ts";
import { ConnectionError } from "./errors.ts";
import type { TransportClient } from "./transport_client.ts";
import { checkWaitOptions, type WaitOptions, within } from "./waiting.ts";

/** Options of {@linkcode TransportClientFactory.createClient}. */
export interface PoolOptions extends WaitOptions {
  /** Fails without dialling if a dial to this peer failed within 95% of `io.retryWait`. */
  fastFail?: boolean;
}

type Connect = (address: Address, options: WaitOptions) => Promise<TransportClient>;

interface Slot {
  readonly ready: Promise<TransportClient>;
  client?: TransportClient;
}

interface Peer {
  readonly slots: Map<number, Slot>;
  turn: number;
}

/** A pool with `io.numConnectionsPerPeer` connections to each peer, dialled when first needed. */
export class TransportClientFactory implements AsyncDisposable {
  readonly #conf: TransportConf;
  readonly #connect: Connect;
  readonly #peers = new Map<string, Peer>();
  /** Oldest first. */
  readonly #failures = new Map<string, { at: number; error: ConnectionError }>();
  readonly #clients = new Set<TransportClient>();
  readonly #closing = new AbortController();

  /** @internal */
  constructor(conf: TransportConf, connect: Connect) {
    this.#conf = conf;
    this.#connect = connect;
  }

  /**
   * Gives one of the peer's connections, in turn. Callers share it, so leave closing to the
   * factory. Concurrent callers share a dial too, and a closed connection is dialled again.
   */
  async createClient(address: Address, options: PoolOptions = {}): Promise<TransportClient> {
    checkWaitOptions(options);
    this.#closing.signal.throwIfAborted();
    if (isCarrier(address)) throw new TypeError("Cannot pool a carrier: it cannot be redialled");
    const key = keyOf(address);
    const peer = this.#peers.get(key) ?? { slots: new Map<number, Slot>(), turn: 0 };
    const index = peer.turn++ % this.#conf.numConnectionsPerPeer;
    let slot = peer.slots.get(index);
    if (slot?.client?.isActive) {
      slot.client.connection.touch(); // Or it could close as idle just as it is handed out.
      return slot.client;
    }
    if (!slot || slot.client) {
      if (options.fastFail) this.#throwRecentFailure(key);
      slot = this.#dial(address, key, peer, index);
    }
    // Only this caller's wait is cut short. The dial goes on for the others.
    return await within(`Connecting to ${key}`, options, () => slot.ready);
  }

  /** Opens a connection outside the pool, which the caller closes. */
  async createUnmanagedClient(address: Address, options?: WaitOptions): Promise<TransportClient> {
    this.#closing.signal.throwIfAborted();
    return await this.#connect(address, options ?? {});
  }

  /** Stops dialling, and closes each pooled connection as `TransportClient.close` does. */
  async close(options?: WaitOptions): Promise<void> {
    this.#closing.abort(new ConnectionError("The client factory is closed"));
    await Promise.all([...this.#clients].map((client) => client.close(options)));
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #dial(address: Address, key: string, peer: Peer, index: number): Slot {
    const { signal } = this.#closing;
    const slot: Slot = { ready: this.#connect(address, { signal }) };
    this.#peers.set(key, peer);
    peer.slots.set(index, slot);
    const vacate = () => {
      if (peer.slots.get(index) !== slot) return;
      peer.slots.delete(index);
      if (peer.slots.size === 0) this.#peers.delete(key);
    };
    slot.ready.then((client) => {
      this.#failures.delete(key);
      this.#clients.add(slot.client = client);
      if (signal.aborted) client.destroy();
      client.closed.then(() => this.#clients.delete(client)).then(vacate);
    }, (error) => {
      vacate();
      if (error instanceof ConnectionError) this.#noteFailure(key, error);
    });
    return slot;
  }

  #noteFailure(key: string, error: ConnectionError): void {
    this.#forgetOldFailures();
    this.#failures.delete(key);
    this.#failures.set(key, { at: performance.now(), error });
  }

  #throwRecentFailure(key: string): void {
    this.#forgetOldFailures();
    const cause = this.#failures.get(key)?.error;
    if (cause) throw new ConnectionError(`Not dialling ${key}: the last try failed`, { cause });
  }

  /** The window is a little under the retry wait, so that a retry is never failed fast. */
  #forgetOldFailures(): void {
    const oldest = performance.now() - Math.floor(0.95 * this.#conf.ioRetryWaitTimeMs);
    for (const [key, { at }] of this.#failures) {
      if (at > oldest) break;
      this.#failures.delete(key);
    }
  }
}

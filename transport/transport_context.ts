import { refuseSecuritySettings } from "../conf/security.ts";
import type { TransportConf } from "../conf/transport_conf.ts";
import type { Address } from "./carriers/address.ts";
import type { Carrier } from "./carriers/carrier.ts";
import { dial, type DialOptions } from "./carriers/dial.ts";
import type { ListenOptions } from "./carriers/listener.ts";
import type { WebSocketHandler, WebSocketOptions } from "./carriers/upgrade.ts";
import { TransportClientFactory } from "./client_factory.ts";
import { Clients, type Open } from "./clients.ts";
import { type ErrorListener, guarded } from "./failures.ts";
import { type Bootstrap, runBootstraps } from "./handshake.ts";
import type { Services } from "./request_handler.ts";
import type { RpcHandler } from "./rpc_handler.ts";
import { TransportClient } from "./transport_client.ts";
import { TransportServer } from "./transport_server.ts";
import { within } from "./waiting.ts";

/** Options of {@linkcode TransportContext}. */
export interface TransportContextOptions {
  /** Closes a connection that is silent for `io.connectionTimeout` even with nothing pending. */
  closeIdleConnections?: boolean;
  /** Hears of handlers' errors and of peers' bad bytes. The default logs them. */
  onError?: ErrorListener;
}

/** Steps to run on each new connection, in order, before any handler. */
export interface BootstrapOptions {
  /** Together they may take `sasl.timeout`. */
  bootstraps?: readonly Bootstrap[];
}

/**
 * Makes servers and clients that share one configuration and one handler.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { TransportConf } from "../mod.ts";
 * const context = new TransportContext(new TransportConf("rpc"), { receive: (body) => body });
 * await using server = await context.createServer({ port: 0 });
 * await using client = await context.createClient({ hostname: "127.0.0.1", port: server.port });
 * assertEquals(await client.sendRpc(Uint8Array.of(1)), Uint8Array.of(1));
 * ```
 */
export class TransportContext {
  readonly #services: Services;
  readonly #closeIdle: boolean;

  /** Without a handler, its connections only make calls. */
  constructor(
    readonly conf: TransportConf,
    handler: RpcHandler = {},
    { closeIdleConnections = false, onError }: TransportContextOptions = {},
  ) {
    refuseSecuritySettings(conf);
    this.#closeIdle = closeIdleConnections;
    this.#services = { conf, handler, onError: guarded(onError) };
  }

  /** Listens on TCP: by default on 127.0.0.1 and a free port. Deno only. */
  createServer(options: ListenOptions & BootstrapOptions = {}): Promise<TransportServer> {
    const { hostname, port, bootstraps } = options;
    const { backLog, enableTcpKeepAlive: keepAlive } = this.conf;
    const settings = { hostname, port, backLog, keepAlive, onError: this.#services.onError };
    return Promise.try(() => new TransportServer(settings, this.opener(bootstraps)));
  }

  /** Serves WebSocket clients with no TCP listener, as an edge worker must. */
  webSocketHandler(options: WebSocketOptions & BootstrapOptions = {}): WebSocketHandler {
    const clients = new Clients(this.opener(options.bootstraps), this.#services.onError);
    return clients.webSocketHandler(options);
  }

  /** Opens a connection of its own, which the caller closes. */
  createClient(
    address: Address,
    options: DialOptions & BootstrapOptions = {},
  ): Promise<TransportClient> {
    return within("Connecting", options, async (signal) => {
      const carrier = await dial(address, {
        signal,
        token: options.token,
        timeoutMs: this.conf.connectionCreationTimeoutMs,
      });
      return this.opener(options.bootstraps)(carrier, signal);
    });
  }

  /** Makes a pool of connections. */
  createClientFactory(
    { bootstraps, token }: BootstrapOptions & Pick<DialOptions, "token"> = {},
  ): TransportClientFactory {
    return new TransportClientFactory(
      this.conf,
      (address, options) => this.createClient(address, { ...options, bootstraps, token }),
    );
  }

  /** Turns any carrier into a connection, on which either end can call the other. */
  initializePipeline(carrier: Carrier, { identity }: { identity?: unknown } = {}): TransportClient {
    return new TransportClient({ carrier, identity }, this.#services, this.#closeIdle);
  }

  /** @internal How a carrier becomes a connection, through these bootstraps. */
  opener(bootstraps: readonly Bootstrap[] = []): Open<TransportClient> {
    return async (carrier, signal, known) => {
      const timeoutMs = this.conf.authRTTimeoutMs;
      const ready = await runBootstraps(carrier, bootstraps, { signal, timeoutMs });
      const client = this.initializePipeline(ready.carrier, { identity: known ?? ready.identity });
      if (signal.aborted) client.destroy(); // Nobody is left to take it.
      return client;
    };
  }
}

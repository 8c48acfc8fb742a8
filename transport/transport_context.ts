import { cannotHonour, type Secret, SecurityConf } from "../conf/security_conf.ts";
import type { TransportConf } from "../conf/transport_conf.ts";
import { clientAuthentication, serverAuthentication, SPARK_USER } from "./auth/spark_auth.ts";
import type { Address } from "./carriers/address.ts";
import type { Carrier } from "./carriers/carrier.ts";
import { checkSecure, dial, type DialOptions } from "./carriers/dial.ts";
import type { ListenerSettings, ListenOptions } from "./carriers/listener.ts";
import type { WebSocketHandler, WebSocketOptions } from "./carriers/upgrade.ts";
import { TransportClientFactory } from "./client_factory.ts";
import { Clients, type Gate } from "./clients.ts";
import { noteReceived } from "./connection/garbage.ts";
import { type Limits, TIGHT } from "./connection/limits.ts";
import { type ErrorListener, guarded } from "./failures.ts";
import { type Admission, type Bootstrap, runBootstraps, toIdentity } from "./handshake.ts";
import type { Services } from "./request_handler.ts";
import type { RpcHandler } from "./rpc_handler.ts";
import { StreamResponder } from "./stream_responder.ts";
import { TransportClient } from "./transport_client.ts";
import { TransportServer } from "./transport_server.ts";
import { type WaitOptions, within } from "./waiting.ts";

/** Who we are, and what proves it. See docs/security.md. */
export interface SecurityOptions {
  /** Turns authentication on, in place of the environment's or the settings' secret. */
  secret?: Secret;
  /** The application that we dial as. The default is `sparkSaslUser`, as in Spark's RPC. */
  appId?: string;
}

/** Options of {@linkcode TransportContext}. */
export interface TransportContextOptions extends SecurityOptions {
  /** Closes a connection that is silent for `io.connectionTimeout` even with nothing pending. */
  closeIdleConnections?: boolean;
  /** Hears of handlers' errors and of peers' bad bytes. The default logs them. */
  onError?: ErrorListener;
  /** @internal */
  limits?: Limits;
}

/** Steps to run on each new connection, in order, after authentication and before any handler. */
export interface BootstrapOptions {
  /** Together they may take `sasl.timeout`. */
  bootstraps?: readonly Bootstrap[];
}

/** Options of {@linkcode TransportContext.createClient}. */
export interface CreateClientOptions
  extends DialOptions, BootstrapOptions, Pick<SecurityOptions, "appId"> {}

/**
 * Makes servers and clients that share one configuration and one handler. They authenticate and
 * encrypt as the settings say.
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
  readonly #security: SecurityConf;
  readonly #appId: string;

  /** Without a handler, its connections only make calls. */
  constructor(
    readonly conf: TransportConf,
    handler: RpcHandler = {},
    options: TransportContextOptions = {},
  ) {
    this.#security = new SecurityConf(conf, options.secret);
    this.#appId = options.appId ?? SPARK_USER;
    const { closeIdleConnections: closeIdle = false, limits = TIGHT } = options;
    this.#services = {
      conf,
      handler,
      onError: guarded(options.onError),
      closeIdle,
      limits,
      onReceived: noteReceived,
      serveStreams: (...args) => new StreamResponder(...args, { conf, handler }),
    };
  }

  /** Listens on TCP: by default on 127.0.0.1 and a free port. Deno only. */
  createServer(options: ListenOptions & BootstrapOptions = {}): Promise<TransportServer> {
    return Promise.try(() => new TransportServer(this.listening(options), this.gate(options)));
  }

  /** Serves WebSocket clients with no TCP listener, as an edge worker must. */
  webSocketHandler(options: WebSocketOptions & BootstrapOptions = {}): WebSocketHandler {
    return new Clients(this.gate(options)).webSocketHandler(options);
  }

  /** Takes the server's side of a carrier's handshake. The other end calls `createClient`. */
  accept(carrier: Carrier, options: WaitOptions & BootstrapOptions = {}): Promise<TransportClient> {
    return within("Accepting", options, (signal) => this.gate(options).open(carrier, { signal }));
  }

  /** Opens a connection of its own, which the caller closes. */
  createClient(address: Address, options: CreateClientOptions = {}): Promise<TransportClient> {
    const { token, appId = this.#appId, bootstraps = [] } = options;
    const security = this.#security;
    const steps = security.isAuthenticated ? [clientAuthentication(security, appId, !!token)] : [];
    return within("Connecting", options, async (signal) => {
      const timeoutMs = this.conf.connectionCreationTimeoutMs;
      const carrier = await dial(address, { signal, timeoutMs, token }, security);
      return this.#open(carrier, [...steps, ...bootstraps], { signal });
    });
  }

  /** Makes a pool of connections. */
  createClientFactory(
    options: Omit<CreateClientOptions, keyof WaitOptions> = {},
  ): TransportClientFactory {
    const connect = (to: Address, wait: WaitOptions) =>
      this.createClient(to, { ...options, ...wait });
    return new TransportClientFactory(this.conf, connect);
  }

  /**
   * Turns any carrier into a connection, on which either end can call the other. It has no
   * handshake, so under security settings it needs an `identity`, by which you vouch for the carrier.
   */
  initializePipeline(carrier: Carrier, options: { identity?: unknown } = {}): TransportClient {
    const identity = toIdentity(options.identity);
    if (identity === undefined && (this.#security.isAuthenticated || this.#security.isEncrypted)) {
      throw cannotHonour(
        "spark.authenticate",
        "initializePipeline has no handshake; use createClient and accept",
      );
    }
    return new TransportClient({ carrier, identity }, this.#services);
  }

  /** @internal How to listen under these settings. */
  listening(
    { hostname, port, sharing }: ListenOptions,
  ): Omit<ListenerSettings, "onCarrier" | "onError"> {
    const { backLog, enableTcpKeepAlive: keepAlive } = this.conf;
    return { hostname, port, sharing, backLog, keepAlive, tls: this.#security.serverTls() };
  }

  /** @internal How to let a connection in under these settings. */
  gate({ bootstraps = [] }: BootstrapOptions = {}): Gate<TransportClient> {
    const security = this.#security;
    return {
      onError: this.#services.onError,
      needsTls: (isVouchedFor) => security.needsTls(isVouchedFor),
      open: async (carrier, admission) => {
        const isStranger = admission.identity === undefined;
        if (isStranger && security.tls) checkSecure(carrier);
        const steps = isStranger && security.isAuthenticated
          ? [serverAuthentication(security)]
          : [];
        return await this.#open(carrier, [...steps, ...bootstraps], admission);
      },
    };
  }

  async #open(
    carrier: Carrier,
    bootstraps: readonly Bootstrap[],
    admission: Admission,
  ): Promise<TransportClient> {
    const ready = await runBootstraps(carrier, bootstraps, admission, this.conf.authRTTimeoutMs);
    const client = new TransportClient(ready, this.#services);
    if (admission.signal?.aborted) client.destroy(); // Nobody is left to take it.
    return client;
  }
}

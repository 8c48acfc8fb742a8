import type { ConfigSource } from "../conf/config_provider.ts";
import { type Secret, SecurityConf } from "../conf/security_conf.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import { clientAuthentication, serverAuthentication, SPARK_USER } from "./auth/spark_auth.ts";
import { type HostPort, toHostPort } from "./carriers/address.ts";
import { bridge } from "./carriers/bridge.ts";
import { dropCarrier } from "./carriers/carrier.ts";
import { dial } from "./carriers/dial.ts";
import type { WebSocketHandler, WebSocketOptions } from "./carriers/upgrade.ts";
import { Clients, type Closable } from "./clients.ts";
import { type ErrorListener, guarded } from "./failures.ts";
import { runBootstraps } from "./handshake.ts";

/** Options of {@linkcode Gateway}. */
export interface GatewayOptions extends WebSocketOptions {
  /** The one peer that every connection leads to. */
  to: HostPort | string | URL;
  /** Settings. With a secret it authenticates to the peer, for clients that have proved themselves. */
  conf?: ConfigSource;
  /** In place of the environment's or the settings' secret. */
  secret?: Secret;
  /** Hears of dials that fail. The default logs them. */
  onError?: ErrorListener;
}

/** Bridges WebSockets to one fixed TCP peer, byte for byte. Deno only. */
export class Gateway implements AsyncDisposable {
  /** Give it to `Deno.serve`. */
  readonly fetch: WebSocketHandler;
  readonly #bridges: Clients<Closable>;

  /** Checks the settings. It dials the peer anew for each client. */
  constructor(options: GatewayOptions) {
    const peer = toHostPort(options.to);
    const conf = new TransportConf("rpc", options.conf);
    const security = new SecurityConf(conf, options.secret);
    this.#bridges = new Clients({
      onError: guarded(options.onError),
      needsTls: (isVouchedFor) => security.needsTls(isVouchedFor),
      async open(carrier, admission) {
        const { signal, identity } = admission;
        const steps = identity === undefined && security.isAuthenticated
          ? [serverAuthentication(security)]
          : [];
        const client = await runBootstraps(carrier, steps, admission, conf.authRTTimeoutMs);
        try {
          const timeoutMs = conf.connectionCreationTimeoutMs;
          const appId = steps.length > 0 ? `${client.identity}` : SPARK_USER;
          const onward = await runBootstraps(
            await dial(peer, { signal, timeoutMs }, security),
            security.isAuthenticated ? [clientAuthentication(security, appId)] : [],
            { signal },
            conf.authRTTimeoutMs,
          );
          return bridge(client.carrier, onward.carrier);
        } catch (error) {
          dropCarrier(client.carrier, error);
          throw error;
        }
      },
    });
    this.fetch = this.#bridges.webSocketHandler(options);
  }

  /** Drops every bridge: it cannot tell where a call ends. */
  close(): Promise<void> {
    return this.#bridges.close();
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

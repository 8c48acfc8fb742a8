import { type ConfigProvider, type ConfigSource, toProvider } from "./config_provider.ts";
import { NETWORK_TIMEOUT_MS, PING_INTERVAL_MS } from "./defaults.ts";
import { int, readSetting, timeout } from "./setting.ts";
import { TransportConf } from "./transport_conf.ts";

/** What calls and connections take from the settings. */
export interface CallSettings
  extends Pick<RpcConf, "askTimeoutMs" | "lookupTimeoutMs" | "pingIntervalMs"> {
  readonly transport: Pick<TransportConf, "connectionTimeoutMs" | "maxFrameBytes">;
}

/** The settings of an `RpcEnv`, derived as in Spark's `NettyRpcEnv`. */
export class RpcConf {
  /** Of the module `rpc`, with one connection to each peer. */
  readonly transport: TransportConf;
  /** Of the module `files`, for downloads, with the `spark.rpc.io.*` keys that it lacks. */
  readonly files: TransportConf;
  /** How long a call may take, unless it says otherwise. 0 is no limit, here and below. */
  readonly askTimeoutMs: number;
  /** How long finding an endpoint may take. */
  readonly lookupTimeoutMs: number;
  /** After this much silence a peer is pinged, and after as much again it is taken for dead. */
  readonly pingIntervalMs: number;

  /** A bad value is a `ConfigError` here, not at its first use. */
  constructor(source: ConfigSource = {}) {
    const provider = toProvider(source);
    const time = (key: string) => readSetting(provider, `spark.${key}`, timeout);
    const cores = (module: string) => readSetting(provider, `spark.${module}.io.threads`, int(0));
    const single: ConfigProvider = {
      get: (key) => key === "spark.rpc.io.numConnectionsPerPeer" ? "1" : provider.get(key),
    };
    const inheriting: ConfigProvider = {
      get: (key) =>
        provider.get(key) ?? provider.get(key.replace(/^spark\.files\.io\./, "spark.rpc.io.")),
    };
    this.transport = TransportConf.fromSparkConf(single, "rpc", { numUsableCores: cores("rpc") });
    this.files = TransportConf.fromSparkConf(inheriting, "files", {
      numUsableCores: cores("files") ?? 1,
    });

    const networkTimeoutMs = time("network.timeout") ?? NETWORK_TIMEOUT_MS;
    this.askTimeoutMs = time("rpc.askTimeout") ?? networkTimeoutMs;
    this.lookupTimeoutMs = time("rpc.lookupTimeout") ?? networkTimeoutMs;
    // Pings also keep the transport's idle timeout from ending a call that is merely slow.
    const oftenEnough = this.transport.connectionTimeoutMs / 3 || Infinity;
    this.pingIntervalMs = time("flintwire.pingInterval") ?? Math.min(PING_INTERVAL_MS, oftenEnough);
  }
}

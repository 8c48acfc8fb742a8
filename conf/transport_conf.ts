import { type ConfigProvider, type ConfigSource, toProvider } from "./config_provider.ts";
import { MAX_FRAME_BYTES, NETWORK_TIMEOUT_MS } from "./defaults.ts";
import {
  boolean,
  duration,
  int,
  type Kind,
  long,
  oneOf,
  readSetting,
  size,
  timeout,
} from "./setting.ts";
import { MAX_LONG } from "./units.ts";

/** Options of {@linkcode TransportConf.fromSparkConf}. */
export interface SparkConfOptions {
  /** The cores that this process may use. Zero, the default, means all of the machine's. */
  numUsableCores?: number;
  /** Lets `spark.ROLE.MODULE.io.serverThreads` and `clientThreads` take precedence. */
  role?: "driver" | "executor";
}

const MAX_DEFAULT_THREADS = 8;

/**
 * The settings of one transport module, under Spark's keys and with Spark's defaults.
 * Every value is parsed here, so a bad one is a `ConfigError` before anything starts.
 *
 * @example A module's own key wins over the network-wide one
 * ```ts
 * import { assertEquals } from "@std/assert";
 * const conf = new TransportConf("rpc", {
 *   "spark.network.timeout": "5m",
 *   "spark.rpc.io.connectionTimeout": "30s",
 * });
 * assertEquals(conf.connectionTimeoutMs, 30_000);
 * ```
 */
export class TransportConf implements ConfigProvider {
  /** How long a connection may be silent while something is awaited from it. 0 is no limit. */
  readonly connectionTimeoutMs: number;
  /** How long a dial may take. 0 is no limit. */
  readonly connectionCreationTimeoutMs: number;
  /** How long a connection's bootstraps may take. 0 is no limit. */
  readonly authRTTimeoutMs: number;
  /** How many connections a client factory keeps to each peer. */
  readonly numConnectionsPerPeer: number;
  /** The length of a listener's accept queue, if positive. */
  readonly backLog: number;
  /** Whether accepted sockets send TCP keep-alive probes. Dialled ones always do. */
  readonly enableTcpKeepAlive: boolean;
  /** The wait between retries. A client factory fails fast for 95% of it. */
  readonly ioRetryWaitTimeMs: number;
  /** How often to retry after an I/O failure. The transport itself never retries. */
  readonly maxIORetries: number;
  /** With this many chunks unsent, a request for another closes its connection. */
  readonly maxChunksBeingTransferred: bigint;
  /** The largest frame to send or accept, in bytes. Stream bodies do not count. */
  readonly maxFrameBytes: number;
  /** Whether the AES handshake is on, with a cipher after it. */
  readonly encryptionEnabled: boolean;
  /** The version of that handshake. Both sides must have the same. */
  readonly authEngineVersion: number;
  /** That cipher. Both sides must have the same. */
  readonly cipherTransformation: "AES/CTR/NoPadding" | "AES/GCM/NoPadding";
  /** Whether a peer without AES may use SASL, unencrypted. Unlike in Spark, false by default. */
  readonly saslFallback: boolean;
  /** Whether TLS is on. */
  readonly sslRpcEnabled: boolean;
  /** How many threads the `serve` and `shuffle-service` commands run. 0 leaves it to them. */
  readonly serverThreads: number;
  /** Netty's client threads. No effect. */
  readonly clientThreads: number;
  /** Netty's I/O back end. No effect. */
  readonly ioMode: "NIO" | "EPOLL" | "KQUEUE" | "AUTO";
  /** Whether Netty allocates off the heap. No effect. */
  readonly preferDirectBufs: boolean;
  /** The socket's receive buffer. No effect. */
  readonly receiveBuf: number;
  /** The socket's send buffer. No effect. */
  readonly sendBuf: number;
  /** Whether Netty opens files late. No effect. */
  readonly lazyFileDescriptor: boolean;
  /** Whether Netty's allocator reports in detail. No effect. */
  readonly verboseMetrics: boolean;

  readonly #provider: ConfigProvider;

  /** `module` is the `MODULE` of `spark.MODULE.io.*`: in Spark, `rpc`, `shuffle` or `files`. */
  constructor(readonly module: string, source: ConfigSource = {}) {
    if (typeof module !== "string" || module === "") {
      throw new TypeError('Cannot make a TransportConf without a module name, such as "rpc"');
    }
    const provider = this.#provider = toProvider(source);
    const shared = <T>(key: string, kind: Kind<T>) => readSetting(provider, `spark.${key}`, kind);
    const own = <T>(key: string, kind: Kind<T>) => shared(`${module}.${key}`, kind);

    // Fallbacks are read first, so that a bad one is reported even when it is overridden.
    const mode = oneOf("NIO", "EPOLL", "KQUEUE", "AUTO");
    const defaultMode = shared("io.mode.default", mode) ?? "AUTO";
    const networkTimeoutMs = shared("network.timeout", timeout) ?? NETWORK_TIMEOUT_MS;
    const saslTimeoutMs = own("sasl.timeout", timeout) ?? 30_000;

    this.connectionTimeoutMs = own("io.connectionTimeout", timeout) ?? networkTimeoutMs;
    this.connectionCreationTimeoutMs = own("io.connectionCreationTimeout", timeout) ??
      this.connectionTimeoutMs;
    this.authRTTimeoutMs = shared("network.auth.rpcTimeout", timeout) ?? saslTimeoutMs;
    this.numConnectionsPerPeer = own("io.numConnectionsPerPeer", int(1)) ?? 1;
    this.backLog = own("io.backLog", int()) ?? -1;
    this.enableTcpKeepAlive = own("io.enableTcpKeepAlive", boolean) ?? false;
    this.ioRetryWaitTimeMs = own("io.retryWait", duration) ?? 5_000;
    this.maxIORetries = own("io.maxRetries", int(0)) ?? 3;
    this.maxChunksBeingTransferred = shared("shuffle.maxChunksBeingTransferred", long(1n)) ??
      MAX_LONG;
    this.maxFrameBytes = shared("flintwire.maxFrameSize", size(1024)) ?? MAX_FRAME_BYTES;
    this.encryptionEnabled = shared("network.crypto.enabled", boolean) ?? false;
    this.authEngineVersion = shared("network.crypto.authEngineVersion", int(1, 2)) ?? 1;
    const cipher = oneOf("AES/CTR/NoPadding", "AES/GCM/NoPadding");
    this.cipherTransformation = shared("network.crypto.cipher", cipher) ?? "AES/CTR/NoPadding";
    this.saslFallback = shared("network.crypto.saslFallback", boolean) ?? false;
    this.sslRpcEnabled = shared("ssl.rpc.enabled", boolean) ?? false;
    this.serverThreads = own("io.serverThreads", int(0)) ?? 0;
    this.clientThreads = own("io.clientThreads", int(0)) ?? 0;
    this.ioMode = own("io.mode", mode) ?? defaultMode;
    this.preferDirectBufs = own("io.preferDirectBufs", boolean) ?? true;
    this.receiveBuf = own("io.receiveBuffer", int()) ?? -1;
    this.sendBuf = own("io.sendBuffer", int()) ?? -1;
    this.lazyFileDescriptor = own("io.lazyFD", boolean) ?? true;
    this.verboseMetrics = own("io.enableVerboseMetrics", boolean) ?? false;
  }

  /**
   * Like the constructor, but sizes the thread settings as Spark's `SparkTransportConf` does:
   * the role's key, else the module's, else the number of cores up to 8.
   */
  static fromSparkConf(
    source: ConfigSource,
    module: string,
    { numUsableCores = 0, role }: SparkConfOptions = {},
  ): TransportConf {
    const provider = toProvider(source);
    const cores = numUsableCores > 0 ? numUsableCores : navigator.hardwareConcurrency;
    const threads = new Map<string, string>();
    for (const side of ["serverThreads", "clientThreads"]) {
      const key = `${module}.io.${side}`;
      const ofModule = readSetting(provider, `spark.${key}`, int(0));
      const ofRole = role && readSetting(provider, `spark.${role}.${key}`, int(0));
      threads.set(`spark.${key}`, `${ofRole ?? ofModule ?? Math.min(cores, MAX_DEFAULT_THREADS)}`);
    }
    return new TransportConf(module, { get: (key) => threads.get(key) ?? provider.get(key) });
  }

  /** The unparsed text of any key. */
  get(key: string): string | undefined {
    return this.#provider.get(key);
  }
}

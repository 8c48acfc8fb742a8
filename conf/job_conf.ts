import { ConfigError, type ConfigProvider, type ConfigSource } from "./config_provider.ts";
import { toProvider } from "./config_provider.ts";
import { duration, int, type Kind, oneOf, readSetting, size, timeout } from "./setting.ts";
import { TransportConf } from "./transport_conf.ts";
import { parseSizeBytes, parseTimeMs } from "./units.ts";

/** Whose keys to read: `hive.spark.client.*` or `livy.rsc.*`. */
export type JobKeys = "hive" | "livy";

const MIB = 1024 * 1024;

/**
 * The settings of the job protocol, under Hive's or Livy's keys and with their defaults.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * assertEquals(new JobConf({ "livy.rsc.client.connect.timeout": "2s" }, "livy").connectTimeoutMs, 2000);
 * ```
 */
export class JobConf implements ConfigProvider {
  /** What the protocol's own keys start with. */
  readonly prefix: string;
  /** How long a dial may take. 0 is no limit, here and below. */
  readonly connectTimeoutMs: number;
  /** How long a launched driver may take to call back, and any peer to authenticate. */
  readonly serverConnectTimeoutMs: number;
  /** How long a driver may take to exit, when asked, before it is killed. */
  readonly shutdownTimeoutMs: number;
  /** How long the stock jobs, such as `addJar`, may take. */
  readonly futureTimeoutMs: number;
  /** How long a driver may take to acknowledge a job. */
  readonly monitorTimeoutMs: number;
  /** How long a job may wait for a free executor. */
  readonly queueTimeoutMs: number;
  /** The size of a secret that we make up. */
  readonly secretBits: number;
  /** The largest message, in bytes. */
  readonly maxMessageBytes: number;
  /** Where to listen for a launched driver, if not on loopback. */
  readonly serverAddress: string | undefined;
  /** The ports to try for that, in order. 0 is any. */
  readonly serverPorts: readonly number[];
  /** How many executor processes our driver runs at most. */
  readonly executors: number;
  /** The limit of each executor's JavaScript heap, in MiB, if it is not V8's own. */
  readonly executorMemoryMiB: number | undefined;
  /** How long a cancelled job may go on before its executors are killed. */
  readonly cancelGraceMs: number;
  /** How long our driver keeps a finished job. */
  readonly retainMs: number;
  /** How many finished jobs it keeps. */
  readonly retainCount: number;
  /** How many bytes of finished jobs it keeps. */
  readonly retainBytes: number;
  /** How many bytes of unfinished jobs it takes, each counted as at least 1 KiB. */
  readonly maxQueuedBytes: number;

  readonly #provider: ConfigProvider;

  /** Reads Hive's keys, or Livy's. A bad value is a `ConfigError` here, not at its first use. */
  constructor(source: ConfigSource = {}, keys: JobKeys = "hive") {
    const provider = this.#provider = toProvider(source);
    const isHive = keys === "hive";
    this.prefix = isHive ? "hive.spark.client." : "livy.rsc.";
    const any = <T>(key: string, kind: Kind<T>) => readSetting(provider, key, kind);
    const own = <T>(key: string, kind: Kind<T>) => any(this.prefix + key, kind);
    const ours = <T>(key: string, kind: Kind<T>) => any(`spark.flintwire.job.${key}`, kind);

    own("rpc.sasl.mechanisms", oneOf("DIGEST-MD5"));
    if ((own("rpc.sasl.qop", oneOf("auth", "auth-int", "auth-conf")) ?? "auth") !== "auth") {
      const key = `${this.prefix}rpc.sasl.qop`;
      throw new ConfigError(key, `Cannot honour ${key}: Flintwire lacks SASL's own protection`);
    }

    this.connectTimeoutMs = isHive
      ? own("connect.timeout", timeoutInMs) ?? 1_000
      : own("client.connect.timeout", timeoutInMs) ?? 10_000;
    this.serverConnectTimeoutMs = own("server.connect.timeout", timeoutInMs) ?? 90_000;
    this.shutdownTimeoutMs = any("livy.rsc.client.shutdown-timeout", timeoutInMs) ?? 10_000;
    this.futureTimeoutMs = any("hive.spark.client.future.timeout", timeout) ?? 60_000;
    this.monitorTimeoutMs = any("hive.spark.job.monitor.timeout", timeout) ?? 60_000;
    this.queueTimeoutMs = ours("queueTimeout", timeout) ?? 0;
    this.secretBits = own("secret.bits", int(128, 4096)) ?? 256;
    this.maxMessageBytes = own("rpc.max.size", size(1024)) ?? 50 * MIB;
    this.serverAddress = own("rpc.server.address", (text) => text.trim()) || undefined;
    this.serverPorts = own(isHive ? "rpc.server.port" : "launcher.port.range", ports) ?? [0];
    this.executors = own("rpc.threads", int(1)) ??
      (TransportConf.fromSparkConf(provider, "rpc", { role: "driver" }).serverThreads ||
        TransportConf.fromSparkConf({}, "rpc").serverThreads);
    this.executorMemoryMiB = any("spark.executor.memory", mebibytes);
    this.cancelGraceMs = ours("cancelGrace", duration) ?? 2_000;
    this.retainMs = ours("retainTime", duration) ?? 3_600_000;
    this.retainCount = ours("retainCount", int(0)) ?? 1_000;
    this.retainBytes = ours("retainSize", parseSizeBytes) ?? 256 * MIB;
    this.maxQueuedBytes = ours("maxQueuedSize", parseSizeBytes) ?? 1024 * MIB;
  }

  /** The unparsed text of any key. */
  get(key: string): string | undefined {
    return this.#provider.get(key);
  }

  /** A fresh secret of `secretBits`. */
  newSecret(): string {
    return crypto.getRandomValues(new Uint8Array(Math.ceil(this.secretBits / 8))).toHex();
  }
}

/** Unlike Spark's, these keys take a bare number as milliseconds. */
function timeoutInMs(text: string): number {
  return Math.max(0, parseTimeMs(text, "ms"));
}

/** Spark takes a bare number here as MiB. */
function mebibytes(text: string): number {
  return Math.ceil(parseSizeBytes(/\d\s*$/.test(text) ? `${text.trim()}m` : text) / MIB);
}

/** Hive writes `a,b-c`, and Livy `b~c`. */
function ports(text: string): number[] {
  let count = 0;
  return (text.trim() || "0").split(",").flatMap((range) => {
    const [first, last = first, ...more] = range.split(/[-~]/).map(int(0, 65535));
    if (last < first || more.length > 0) throw new RangeError("expected ports such as 7000-7010");
    const length = last - first + 1;
    if ((count += length) > 65536) throw new RangeError("expected no more ports than there are");
    return Array.from({ length }, (_, i) => first + i);
  });
}

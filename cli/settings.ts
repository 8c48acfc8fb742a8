import { type ConfigSource, toProvider } from "../conf/config_provider.ts";
import { secretOf } from "../conf/security_conf.ts";
import { duration, int } from "../conf/setting.ts";
import { loadSparkDefaults } from "../conf/spark_defaults.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import { isLoopback, LOOPBACK } from "../transport/carriers/address.ts";
import type { ListenOptions } from "../transport/carriers/listener.ts";
import { Alarm } from "../transport/waiting.ts";
import { type Arguments, type Option, UsageError } from "./command.ts";

export const CONF_OPTIONS = {
  "conf": { value: "KEY=VALUE", short: "-c", help: "A Spark setting. May repeat." },
  "properties-file": { value: "FILE", help: "Settings to read in place of spark-defaults.conf." },
} satisfies Record<string, Option>;

export const LISTEN_OPTIONS = {
  "host": { value: "HOST", help: `The address to listen on. Default: ${LOOPBACK}.` },
  "port": { value: "PORT", help: "The port to listen on. Default: a free one." },
  "allow-anonymous": { help: "Let anyone who can reach a --host beyond loopback connect." },
} satisfies Record<string, Option>;

export const APP_OPTION = {
  "app-id": { value: "ID", help: "The application to authenticate as." },
} satisfies Record<string, Option>;

export const EXECUTOR_OPTIONS = {
  executors: { value: "N", help: "How many processes run jobs. Default: the cores, up to 8." },
  config: { value: "FILE", help: "The jobs' deno.json. Default: the nearest above MODULE." },
} satisfies Record<string, Option>;

export const TIMEOUT_OPTION = {
  timeout: { value: "TIME", help: "Give up after this long in all, such as 30s or 500ms." },
} satisfies Record<string, Option>;

/** The properties file, under `--conf`, under the secret of the environment. */
export async function loadSettings(args: Arguments): Promise<Record<string, string>> {
  const settings = await loadSparkDefaults(args.get("properties-file")).catch((cause) => {
    throw new UsageError(cause.message, { cause });
  });
  return { ...settings, ...givenSettings(args) };
}

/** `--conf`, under the secret of the environment. */
export function givenSettings(args: Arguments): Record<string, string> {
  const settings: Record<string, string> = {};
  for (const pair of args.all("conf")) {
    // The pair is never shown: it may hold a secret.
    const [, key, value] = /^\s*((?:spark|hive|livy)\.[^=\s]+)\s*=(.*)$/s.exec(pair) ?? [];
    if (key === undefined) throw new UsageError("--conf needs spark.KEY=VALUE");
    if (/\.secret$|password$/i.test(key)) {
      throw new UsageError(`anyone could read ${key} here; use _SPARK_AUTH_SECRET or a file`);
    }
    settings[key] = value;
  }
  const secret = Deno.env.get("_SPARK_AUTH_SECRET");
  return secret ? { ...settings, "spark.authenticate.secret": secret } : settings;
}

export async function loadConf(args: Arguments, module = "rpc"): Promise<TransportConf> {
  return TransportConf.fromSparkConf(await loadSettings(args), module);
}

export function listenOptions(args: Arguments, conf: ConfigSource): ListenOptions {
  const isAuthenticated = secretOf(toProvider(conf)) !== undefined;
  const hostname = args.get("host")?.replace(/^\[(.*)\]$/, "$1") ?? LOOPBACK;
  if (!isLoopback(hostname) && !isAuthenticated && !args.has("allow-anonymous")) {
    throw new UsageError(
      `anyone who can reach ${hostname} could connect; set _SPARK_AUTH_SECRET, or add --allow-anonymous`,
    );
  }
  return { hostname, port: args.parsed("port", int(0, 65535)) };
}

export function executorOptions(args: Arguments): { executors?: number; config?: string } {
  return { executors: args.parsed("executors", int(1)), config: args.get("config") };
}

/** The NAME of `spark://NAME@HOST:PORT`. */
export function endpointOf(address: string): string | undefined {
  return /^(?:\w+:\/\/)?([^/@]+)@/.exec(address)?.[1];
}

/** Aborts on `stop`, or when `--timeout` has passed. */
export function withTimeout(args: Arguments, stop: AbortSignal, fallback = "0"): AbortSignal {
  const timeoutMs = args.parsed("timeout", duration) ?? duration(fallback);
  if (!timeoutMs) return stop;
  const timeout = new AbortController();
  const error = new DOMException(
    `Gave up after --timeout ${args.get("timeout") ?? fallback}`,
    "TimeoutError",
  );
  new Alarm(() => timeout.abort(error)).ringBy(performance.now() + timeoutMs);
  return AbortSignal.any([stop, timeout.signal]);
}

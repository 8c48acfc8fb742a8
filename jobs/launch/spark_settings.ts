import { ConfigError } from "../../conf/config_provider.ts";
import { loadSparkDefaults } from "../../conf/spark_defaults.ts";

/** Which Spark to launch, and how. */
export interface SparkOptions {
  /** The folder that holds `bin/spark-submit`. The default is `$SPARK_HOME`. */
  sparkHome?: string;
  /** Such as `local[2]`, `spark://HOST:7077` or `yarn`. The default is `spark.master`. */
  master?: string;
  /** Settings, which override those of spark-defaults.conf. */
  conf?: Readonly<Record<string, string | number | bigint | boolean | undefined>>;
  /** Settings to read in place of spark-defaults.conf. */
  propertiesFile?: string;
  /** More options of spark-submit, such as `["--queue", "etl"]`. */
  submitArgs?: readonly string[];
  /** Environment variables, on top of ours. */
  env?: Readonly<Record<string, string>>;
  /** Hears each line that Spark prints, with secrets masked. */
  onLog?(line: string): void;
}

/** A Spark that was found, and all that it is to be launched with. */
export interface SparkSetup extends Pick<SparkOptions, "env" | "onLog"> {
  readonly home: string;
  /** Where spark-defaults.conf and hive-site.xml are, if anywhere. */
  readonly confDirectory: string;
  /** Such as `3.5.10`, if its jars tell. */
  readonly version: string | undefined;
  /** Such as `2.12`, if its jars tell. */
  readonly scalaVersion: string | undefined;
  /** spark-defaults.conf, under `conf`, under `submitArgs`, under `master`. */
  readonly settings: Readonly<Record<string, string>>;
  /** The options that did not become settings. */
  readonly submitArgs: readonly string[];
}

const DEPLOY_MODE = "spark.submit.deployMode";

/** On the command line, these would override what we check or add to. */
const OPTION_KEYS = new Map([
  ["--master", "spark.master"],
  ["--deploy-mode", DEPLOY_MODE],
  ["--jars", "spark.jars"],
  ["--name", "spark.app.name"],
]);

/** Finds Spark and works out its settings. It refuses cluster mode, and starts nothing. */
export async function resolveSpark(options: SparkOptions): Promise<SparkSetup> {
  const home = await findHome(options.sparkHome || variable(options, "SPARK_HOME"));
  const confDirectory = variable(options, "SPARK_CONF_DIR") || `${home}/conf`;
  const { lifted, submitArgs } = liftSettings(options.submitArgs ?? []);
  const given = Object.entries(options.conf ?? {}).filter(([, value]) => value !== undefined);
  const settings: Record<string, string> = {
    [DEPLOY_MODE]: variable(options, "DEPLOY_MODE") || "client",
    // spark-submit skips its defaults once it is given a properties file, as it will be.
    ...await (options.propertiesFile
      ? loadSparkDefaults(options.propertiesFile)
      : loadDefaultsIn(confDirectory)),
    ...Object.fromEntries(given.map(([key, value]) => [key, String(value)])),
    ...lifted,
    ...options.master && { "spark.master": options.master },
  };
  if (settings[DEPLOY_MODE].trim() !== "client") {
    throw new ConfigError(
      DEPLOY_MODE,
      `Cannot launch in ${settings[DEPLOY_MODE]} mode: the driver must run on this machine, ` +
        `where it calls back and can be stopped; set ${DEPLOY_MODE} to client`,
    );
  }
  const { env, onLog } = options;
  return { home, confDirectory, ...await versionsOf(home), settings, submitArgs, env, onLog };
}

/** An environment variable, as Spark will see it. */
export function variable({ env }: Pick<SparkOptions, "env">, name: string): string | undefined {
  return env?.[name] ?? Deno.env.get(name);
}

async function findHome(path: string | undefined): Promise<string> {
  if (!path) throw new ConfigError("SPARK_HOME", "Cannot find Spark: SPARK_HOME is not set");
  try {
    await Deno.stat(`${path}/bin/spark-submit`);
    return await Deno.realPath(path);
  } catch (cause) {
    if (cause instanceof Deno.errors.NotCapable) throw cause;
    const message = `Cannot find Spark: ${path} has no bin/spark-submit`;
    throw new ConfigError("SPARK_HOME", message, { cause });
  }
}

function loadDefaultsIn(directory: string): Promise<Record<string, string>> {
  return loadSparkDefaults(`${directory}/spark-defaults.conf`).catch((error) => {
    if (error.cause instanceof Deno.errors.NotFound) return {};
    throw error;
  });
}

async function versionsOf(home: string): Promise<Pick<SparkSetup, "version" | "scalaVersion">> {
  const jars = await Array.fromAsync(Deno.readDir(`${home}/jars`)).catch(() => []);
  const [, scalaVersion, version] = jars
    .map(({ name }) => /^spark-core_([\d.]+)-(.+)\.jar$/.exec(name)).find(Boolean) ?? [];
  return { version, scalaVersion };
}

/** Moves settings off the command line, where anyone could read them. */
function liftSettings(words: readonly string[]) {
  const lifted: Record<string, string> = {};
  const submitArgs: string[] = [];
  for (const rest = [...words]; rest.length > 0;) {
    const word = rest.shift()!;
    const [, option, inline] = /^([^=]*)(?:=(.*))?$/s.exec(word)!;
    if (option === "--class" || option === "--properties-file") {
      throw new TypeError(`Cannot pass ${option} to spark-submit: the launcher sets it`);
    } else if (option === "--conf" || option === "-c") {
      const [, key, value] = /^([^=]+)=(.*)$/s.exec(inline ?? rest.shift() ?? "") ?? [];
      if (!key) throw new TypeError(`Cannot pass ${option} to spark-submit without KEY=VALUE`);
      lifted[key] = value;
    } else if (OPTION_KEYS.has(option)) {
      const value = inline ?? rest.shift();
      if (!value) throw new TypeError(`Cannot pass ${option} to spark-submit without a value`);
      lifted[OPTION_KEYS.get(option)!] = value;
    } else submitArgs.push(word);
  }
  return { lifted, submitArgs };
}

import { ConfigError } from "../../conf/config_provider.ts";
import { JobConf } from "../../conf/job_conf.ts";
import { LOOPBACK } from "../../transport/carriers/address.ts";
import { ConnectionError } from "../../transport/errors.ts";
import { ignore, within } from "../../transport/waiting.ts";
import type { JobCredentials } from "../job_handshake.ts";
import { awaitCallBack, type CallBack } from "../launch/call_back.ts";
import { resolveSpark, variable } from "../launch/spark_settings.ts";
import type { SparkOptions, SparkSetup } from "../launch/spark_settings.ts";
import { type SparkProcess, sparkSubmit } from "../launch/spark_submit.ts";
import { downloadDirectory, exists, findLivyJars } from "./locations.ts";
import { livyKryo, Statements } from "./statements.ts";

/** Which Spark and which Livy to launch. */
export interface LivyLaunchOptions extends SparkOptions {
  /** Livy's distribution, or a folder of its jars. The default is `$LIVY_HOME`. */
  livyHome?: string;
}

/** A driver that is up, and our connection to it. */
export interface LaunchedDriver {
  readonly statements: Statements;
  readonly process: SparkProcess;
  readonly conf: JobConf;
  readonly port: number;
  readonly credentials: JobCredentials;
}

type Settings = Readonly<Record<string, string>>;

/** spark-submit passes on only `spark.` keys, so Livy's travel behind this. */
const LIVY_PREFIX = "spark.__livy__.";

/** How long a driver that failed has to exit, and so to log why. */
const LAST_WORDS_MS = 3000;

/** Our side's settings. Spark's own, such as its encryption, are not about this connection. */
export function livyConf(get: (key: string) => string | undefined): JobConf {
  // The driver is on this machine, and the port range is for its listener, not for ours.
  const isOurs = (key: string) => /^livy\.(?!rsc\.(rpc\.server\.address|launcher\.))/.test(key);
  return new JobConf({ get: (key: string) => isOurs(key) ? get(key) : undefined }, "livy");
}

/** Starts Livy's `ReplDriver` and connects over loopback. A failure leaves no process behind. */
export async function launchDriver(
  options: LivyLaunchOptions,
  signal: AbortSignal,
): Promise<LaunchedDriver> {
  const spark = await findSpark(options);
  const livyHome = options.livyHome || variable(options, "LIVY_HOME");
  const jars = await findLivyJars(livyHome || `${downloadDirectory()}/livy`);
  const settings = { ...await defaultsFor(spark), ...behindPrefix(spark.settings) };
  const conf = livyConf((key) => settings[LIVY_PREFIX + key]);

  const announced = Promise.withResolvers<number>();
  const dispatcher = { RemoteDriverAddress: ({ port }: CallBack) => announced.resolve(port) };
  const { rpc, process, callBack: { clientId, secret } } = await awaitCallBack(
    (callBack) =>
      sparkSubmit(spark, {
        mainClass: "org.apache.livy.rsc.driver.RSCDriverBootstrapper",
        settings: { ...settings, ...requiredSettings(callBack, [...jars, settings["spark.jars"]]) },
      }),
    { conf, kryo: livyKryo(), dispatcher, signal, onError: ignore },
  );
  try {
    await process.removeProperties();
    // The driver hangs up once we have answered, and may do so without a word if it fails.
    rpc.closed.then(() => announced.reject(new ConnectionError("The driver gave no address")));
    announced.promise.catch(ignore);
    const wait = { signal, timeoutMs: conf.serverConnectTimeoutMs };
    const port = await within("Waiting for the driver's address", wait, () => announced.promise);
    const credentials = { clientId, secret };
    const statements = await Statements.open(
      { hostname: LOOPBACK, port },
      credentials,
      conf,
      signal,
    );
    return { statements, process, conf, port, credentials };
  } catch (cause) {
    await within("", { signal, timeoutMs: LAST_WORDS_MS }, () => process.exited).catch(ignore);
    await process.kill();
    signal.throwIfAborted();
    throw new ConnectionError(`Spark did not start: ${await process.exited}`, { cause });
  } finally {
    rpc.destroy();
  }
}

async function findSpark(options: LivyLaunchOptions): Promise<SparkSetup> {
  let sparkHome = options.sparkHome || variable(options, "SPARK_HOME");
  if (!sparkHome && !await exists(sparkHome = `${downloadDirectory()}/spark`)) {
    throw new ConfigError("SPARK_HOME", "Cannot find Spark: set SPARK_HOME, or run fetch-spark");
  }
  const spark = await resolveSpark({ ...options, sparkHome });
  const { home, version, scalaVersion } = spark;
  if (version === undefined || version.startsWith("3.5.") && scalaVersion === "2.12") return spark;
  const reason = scalaVersion === "2.12"
    ? "our SQL runs on the internals of 3.5"
    : "Livy's interpreter exists only for Scala 2.12";
  throw new ConfigError(
    "SPARK_HOME",
    `Cannot use Spark ${version} for Scala ${scalaVersion} in ${home}: ${reason}; use Spark 3.5`,
  );
}

async function defaultsFor(spark: SparkSetup): Promise<Settings> {
  const folders = ["HADOOP_CONF_DIR", "YARN_CONF_DIR"].map((name) => variable(spark, name));
  const hiveSites = [spark.confDirectory, ...folders].filter(Boolean)
    .map((folder) => exists(`${folder}/hive-site.xml`));
  return behindPrefix({
    "spark.app.name": "flintwire",
    // Left alone, Livy would ignore the cluster's metastore, and look for `python`.
    ...(await Promise.all(hiveSites)).includes(true) &&
      { "spark.sql.catalogImplementation": "hive" },
    ...!variable(spark, "PYSPARK_PYTHON") && { "spark.pyspark.python": "python3" },
    "livy.rsc.launcher.port.range": "0~0",
    // Each one may hold a page of rows.
    "livy.rsc.retained-statements": "20",
  });
}

function requiredSettings(callBack: CallBack, jars: readonly (string | undefined)[]): Settings {
  return behindPrefix({
    "spark.jars": jars.filter(Boolean).join(","),
    "spark.livy.spark_major_version": "3",
    "livy.rsc.client.auth.id": callBack.clientId,
    "livy.rsc.client.auth.secret": callBack.secret,
    "livy.rsc.launcher.address": callBack.hostname,
    "livy.rsc.launcher.port": `${callBack.port}`,
    "livy.rsc.driver-class": "org.apache.livy.repl.ReplDriver",
    "livy.rsc.session.kind": "shared",
  });
}

function behindPrefix(settings: Settings): Settings {
  return Object.fromEntries(
    Object.entries(settings)
      .map(([key, value]) => [key.startsWith("livy.") ? LIVY_PREFIX + key : key, value]),
  );
}

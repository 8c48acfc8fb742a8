import { toProvider } from "../../conf/config_provider.ts";
import { cannotHonour, encryptionKey } from "../../conf/security_conf.ts";
import { isLoopback, LOOPBACK } from "../../transport/carriers/address.ts";
import { ignore, type WaitOptions } from "../../transport/waiting.ts";
import type { JobRpc, JobRpcOptions } from "../job_rpc.ts";
import { awaitCallBack, type Launched } from "./call_back.ts";
import { resolveSpark, type SparkOptions } from "./spark_settings.ts";
import { sparkSubmit } from "./spark_submit.ts";

/** Options of `SparkClient.startHive`. */
export interface HiveDriverOptions extends SparkOptions {
  /** The path of hive-exec.jar, which holds the driver. */
  hiveExecJar: string;
  /** `hive2` for Hive 2.3 and `hive3` for 3.1, whose messages differ. */
  dialect: "hive2" | "hive3";
}

/** Launches Hive's `RemoteDriver`, which dials us and only then starts Spark. */
export async function launchHiveDriver(
  options: HiveDriverOptions,
  link: JobRpcOptions & WaitOptions,
): Promise<{ rpc: JobRpc; process: Launched }> {
  const spark = await resolveSpark(options);
  const { conf } = link;
  const key = encryptionKey(toProvider(spark.settings));
  if (key && !isLoopback(conf.serverAddress ?? LOOPBACK)) {
    throw cannotHonour(key, "Hive's driver cannot encrypt, so it must call back on loopback");
  }
  // spark-submit drops other keys than Spark's from its file. The driver takes these as arguments.
  const limits = Object.entries({
    "rpc.max.size": conf.maxMessageBytes,
    // Hive's driver gives the whole handshake this long, and 1 s is too little for a cold JVM.
    "connect.timeout": conf.serverConnectTimeoutMs || 2 ** 31 - 1,
  }).flatMap(([key, value]) => ["--conf", `${conf.prefix}${key}=${value}`]);
  const { rpc, process } = await awaitCallBack(
    ({ hostname, port, clientId, secret }) =>
      sparkSubmit(spark, {
        mainClass: "org.apache.hive.spark.client.RemoteDriver",
        jar: options.hiveExecJar,
        args: ["--remote-host", hostname, "--remote-port", `${port}`, ...limits],
        settings: {
          "spark.client.authentication.client_id": clientId,
          "spark.client.authentication.secret": secret,
        },
      }),
    link,
  );
  await process.removeProperties().catch(ignore);
  return { rpc, process };
}

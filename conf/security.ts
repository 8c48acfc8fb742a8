import { ConfigError, type ConfigProvider } from "./config_provider.ts";
import { boolean, readSetting } from "./setting.ts";

const ENCRYPTION = [
  "spark.authenticate.enableSaslEncryption",
  "spark.network.crypto.enabled",
  "spark.network.sasl.serverAlwaysEncrypt",
  "spark.ssl.rpc.enabled",
];

const SECRETS = [
  "spark.authenticate.secret",
  "spark.authenticate.secret.file",
  "spark.authenticate.secret.driver.file",
  "spark.authenticate.secret.executor.file",
];

/** The key by which `conf` asks for encryption, if it does. */
export function encryptionKey(conf: ConfigProvider): string | undefined {
  return ENCRYPTION.find((key) => readSetting(conf, key, boolean));
}

/** Throws if `conf` asks for encryption, so that nobody who asked gets plain text. */
export function refuseEncryption(conf: ConfigProvider): void {
  const key = encryptionKey(conf);
  if (key) throw new ConfigError(key, `Cannot honour ${key}: Flintwire has no encryption`);
}

/** Throws if `conf` asks for any protection, which Spark's transport lacks here. */
export function refuseSecuritySettings(conf: ConfigProvider): void {
  refuseEncryption(conf);
  const key = SECRETS.find((key) => conf.get(key) !== undefined) ??
    (readSetting(conf, "spark.authenticate", boolean) && "spark.authenticate");
  if (key) throw unsupportedSecurity(key);
}

export function unsupportedSecurity(key: string): ConfigError {
  return new ConfigError(key, `Cannot honour ${key}: only job connections are authenticated`);
}

/** The secret that the settings give, if any. Spark takes a secret file's bytes as base64. */
export function secretOf(conf: ConfigProvider): string | undefined {
  const read = (path: string) => Deno.readFileSync(path).toBase64();
  const secret = conf.get(SECRETS[0]) ?? readSetting(conf, SECRETS[1], read);
  const isAskedFor = secret === "" || readSetting(conf, "spark.authenticate", boolean) ||
    SECRETS.some((key) => conf.get(key) !== undefined);
  if (secret || !isAskedFor) return secret;
  throw new ConfigError(
    SECRETS[0],
    `Cannot authenticate without a secret: set _SPARK_AUTH_SECRET, ${SECRETS[0]} or ${SECRETS[1]}`,
  );
}

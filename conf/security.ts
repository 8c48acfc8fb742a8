import { ConfigError, type ConfigProvider } from "./config_provider.ts";
import { boolean, readSetting } from "./setting.ts";

const SWITCHES = [
  "spark.authenticate",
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

/** Throws if `conf` asks for protection, so that nobody who asked gets an open connection. */
export function refuseSecuritySettings(conf: ConfigProvider): void {
  const key = SWITCHES.find((key) => readSetting(conf, key, boolean)) ??
    SECRETS.find((key) => conf.get(key) !== undefined);
  if (key !== undefined) throw unsupportedSecurity(key);
}

export function unsupportedSecurity(key: string): ConfigError {
  return new ConfigError(
    key,
    `Cannot honour ${key}: Flintwire has no authentication or encryption`,
  );
}

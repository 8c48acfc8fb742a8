import type { ConfigProvider } from "../conf/config_provider.ts";
import { int, readSetting } from "../conf/setting.ts";

/** Where executors with these settings look for their shuffle service. */
export function defaultPort(conf: ConfigProvider): number {
  return readSetting(conf, "spark.shuffle.service.port", int(0, 65535)) ?? 7337;
}

/** Where settings come from. A `Map<string, string>` is one. */
export interface ConfigProvider {
  /** The text set for `key`, or `undefined` if there is none. */
  get(key: string): string | undefined;
}

/** Settings as callers give them: a provider, or a plain object of keys and values. */
export type ConfigSource =
  | ConfigProvider
  | Readonly<Record<string, string | number | bigint | boolean | undefined>>;

/** A setting that is malformed, or that cannot be honoured. */
export class ConfigError extends Error {
  /** The same in every copy of the library, unlike the class. */
  override readonly name = "ConfigError";

  /** `key` is the setting to fix. */
  constructor(readonly key: string, message: string, options?: ErrorOptions) {
    super(message, options);
  }
}

/** A plain object is copied, so that later changes to it have no effect. */
export function toProvider(source: ConfigSource): ConfigProvider {
  if (typeof source.get === "function") return source as ConfigProvider;
  return new Map(Object.entries(source).map(([key, value]) => [key, value?.toString()]));
}

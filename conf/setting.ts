import { ConfigError, type ConfigProvider } from "./config_provider.ts";
import { MAX_LONG, normalize, parseSizeBytes, parseTimeMs } from "./units.ts";

/** Turns a setting's text into its value, or throws an error that says what was expected. */
export type Kind<T> = (text: string) => T;

const MAX_INT = 0x7fff_ffff;

/** The value of `key`, or `undefined` if it is not set. A bad value is a `ConfigError`. */
export function readSetting<T>(from: ConfigProvider, key: string, kind: Kind<T>): T | undefined {
  const text = from.get(key);
  if (text === undefined) return undefined;
  try {
    return kind(text);
  } catch (cause) {
    const message = `Cannot set ${key} to ${JSON.stringify(text)}: ${(cause as Error).message}`;
    throw new ConfigError(key, message, { cause });
  }
}

/** One of `choices`, in any case. */
export function oneOf<const T extends string>(...choices: T[]): Kind<T> {
  return (text) => {
    const choice = choices.find((choice) => choice.toLowerCase() === normalize(text));
    if (choice === undefined) throw new RangeError(`expected one of ${choices.join(", ")}`);
    return choice;
  };
}

export function boolean(text: string): boolean {
  return oneOf("true", "false")(text) === "true";
}

export function long(min: bigint, max: bigint = MAX_LONG): Kind<bigint> {
  return (text) => {
    const value = /^[+-]?\d+$/.test(normalize(text)) ? BigInt(normalize(text)) : undefined;
    if (value !== undefined && value >= min && value <= max) return value;
    throw new RangeError(`expected a whole number from ${min} to ${max}`);
  };
}

export function int(min: number = -MAX_INT - 1, max: number = MAX_INT): Kind<number> {
  return (text) => Number(long(BigInt(min), BigInt(max))(text));
}

/** A size in bytes that fits a Java `int`. */
export function size(min: number): Kind<number> {
  return (text) => {
    const bytes = parseSizeBytes(text);
    if (bytes >= min && bytes <= MAX_INT) return bytes;
    throw new RangeError(`expected a size from ${min} to ${MAX_INT} bytes`);
  };
}

/** Milliseconds, where a bare number is seconds. Zero or less is 0, which means no limit. */
export function timeout(text: string): number {
  return Math.max(0, parseTimeMs(text, "s"));
}

/** Milliseconds, where a bare number is seconds. */
export function duration(text: string): number {
  const ms = parseTimeMs(text, "s");
  if (ms < 0) throw new RangeError("expected a time that is not negative");
  return ms;
}

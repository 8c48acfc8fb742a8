import { parseProperties } from "./properties.ts";

/**
 * Reads the `spark.*`, `hive.*` and `livy.*` settings of a properties file. Without a `path` it
 * looks where Spark does, for spark-defaults.conf in `$SPARK_CONF_DIR` or else `$SPARK_HOME/conf`,
 * and gives no settings if there is no such file. Deno only.
 */
export async function loadSparkDefaults(path?: string | URL): Promise<Record<string, string>> {
  const file = path ?? defaultPath();
  if (file === undefined) return {};
  try {
    const settings = Object.entries(parseProperties(await Deno.readTextFile(file)));
    return Object.fromEntries(settings.filter(([key]) => isSetting(key)));
  } catch (cause) {
    if (path === undefined && cause instanceof Deno.errors.NotFound) return {};
    throw new Error(`Cannot read settings from ${file}: ${(cause as Error).message}`, { cause });
  }
}

/** A line pasted from a web page would otherwise be lost in silence, even one for encryption. */
function isSetting(key: string): boolean {
  const [, name] = /^[\p{Z}\p{Cf}]*((?:spark|hive|livy)\.[\w.-]*)/u.exec(key) ?? [];
  const [unseen] = /(?! )[\p{Z}\p{Cf}]/u.exec(key) ?? [];
  if (name && unseen) {
    // The rest of the key may be the value, and so a secret.
    const code = unseen.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0");
    throw new SyntaxError(`${name} has the invisible U+${code} beside it; type its line again`);
  }
  return name !== undefined && key.startsWith(name);
}

function defaultPath(): string | undefined {
  const home = Deno.env.get("SPARK_HOME");
  const directory = Deno.env.get("SPARK_CONF_DIR") || (home && `${home}/conf`);
  return directory ? `${directory}/spark-defaults.conf` : undefined;
}

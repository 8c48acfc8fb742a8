import { ConfigError } from "../../conf/config_provider.ts";

/** The jars that the driver needs, without their version. Spark supplies all else. */
export const LIVY_JARS: readonly string[] = [
  "livy-api",
  "livy-rsc",
  "livy-core_2.12",
  "livy-repl_2.12",
];

/** A plain folder, or those of Livy's binary distribution. */
const JAR_FOLDERS = ["", "/rsc-jars", "/repl_2.12-jars"];

/** Where `fetchSpark` puts `spark/` and `livy/` by default, and where a session looks last. */
export function downloadDirectory(): string {
  return `${Deno.env.get("XDG_CACHE_HOME") || `${Deno.env.get("HOME")}/.cache`}/flintwire`;
}

/** Whether there is a file or a folder at `path`. */
export function exists(path: string): Promise<boolean> {
  return Deno.stat(path).then(() => true, () => false);
}

/** Whether `fileName` is some version of `jar`. */
export function isJar(fileName: string, jar: string): boolean {
  return fileName.startsWith(jar) && /^-\d[\w.-]*\.jar$/.test(fileName.slice(jar.length));
}

/** The real paths of {@linkcode LIVY_JARS} in `directory`. */
export async function findLivyJars(directory: string): Promise<string[]> {
  const files: { name: string; path: string }[] = [];
  for (const folder of JAR_FOLDERS.map((folder) => directory + folder)) {
    if (!await exists(folder)) continue;
    for await (const { name } of Deno.readDir(folder)) {
      files.push({ name, path: `${folder}/${name}` });
    }
  }
  return await Promise.all(LIVY_JARS.map((jar) => {
    const found = files.filter(({ name }) => isJar(name, jar));
    const versions = new Set(found.map(({ name }) => name)).size;
    if (versions === 1) return Deno.realPath(found[0].path);
    const problem = versions ? `several versions of ${jar}` : `no ${jar}-VERSION.jar`;
    return Promise.reject(
      new ConfigError(
        "LIVY_HOME",
        `Cannot find Livy: ${directory} has ${problem}; set LIVY_HOME, or run fetch-spark`,
      ),
    );
  }));
}

import { check, pathOf } from "../process.ts";

export const SPARK_3 = "3.5.10";
export const SPARK_4 = "4.3.0";

const CACHE = pathOf(".cache");

/** The folder of a released Spark, which is unpacked from the pyspark package on first use. */
export async function installSpark(version: string): Promise<string> {
  const home = `${CACHE}/spark-${version}`;
  if (await Deno.stat(home).catch(() => undefined)) return await Deno.realPath(home);
  await Deno.mkdir(CACHE, { recursive: true });
  const cwd = await Deno.makeTempDir({ dir: CACHE });
  try {
    await check("python3", ["-m", "pip", "download", "--no-deps", `pyspark==${version}`], { cwd });
    await check("tar", ["xzf", `pyspark-${version}.tar.gz`], { cwd });
    const unpacked = `${cwd}/pyspark-${version}`;
    await Deno.mkdir(`${unpacked}/deps/python`);
    await Deno.rename(`${unpacked}/lib`, `${unpacked}/deps/python/lib`);
    await Deno.rename(`${unpacked}/deps`, home);
  } finally {
    await Deno.remove(cwd, { recursive: true });
  }
  return await Deno.realPath(home);
}

export const HIVE = { hive2: "2.3.10", hive3: "3.1.3" };

/** The path of a released hive-exec jar, which Maven fetches on first use. */
export async function installHive(version: string): Promise<string> {
  const jar = `${CACHE}/hive-exec-${version}.jar`;
  if (!await Deno.stat(jar).catch(() => undefined)) {
    await Deno.mkdir(CACHE, { recursive: true });
    const what = [`-Dartifact=org.apache.hive:hive-exec:${version}`, `-DoutputDirectory=${CACHE}`];
    await check("mvn", ["-q", "-B", "dependency:copy", ...what], { cwd: CACHE });
  }
  return await Deno.realPath(jar);
}

/** Compiles Java files against a Spark, and gives the class path to run them with. */
export async function compile(
  version: string,
  sources: string | string[],
  { jars = /\.jar$/, first = [] as string[] } = {},
): Promise<string> {
  const home = await installSpark(version);
  const classes = `${CACHE}/classes-${version}`;
  const libraries = [...Deno.readDirSync(`${home}/jars`)].map(({ name }) => name)
    .filter((name) => jars.test(name)).sort().map((name) => `${home}/jars/${name}`);
  const classPath = [classes, ...first, ...libraries].join(":");
  await check("javac", [
    "-proc:none",
    "-nowarn",
    "-cp",
    classPath,
    "-d",
    classes,
    ...[sources].flat().map(pathOf),
  ]);
  return classPath;
}

export function asProperties(conf: object): string[] {
  return Object.entries(conf).map(([key, value]) => `-D${key}=${value}`);
}

/** What Spark's own launcher gives a JVM, as far as the transport needs it. */
export const JVM_FLAGS = [
  "--add-opens=java.base/java.nio=ALL-UNNAMED",
  "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
  "-Dio.netty.handler.ssl.defaultEndpointVerificationAlgorithm=NONE",
  "-Dio.netty.tryReflectionSetAccessible=true",
];

/** Launch options that keep all of a local Spark on loopback. */
export const LOCAL_SPARK = {
  master: "local[1]",
  env: { SPARK_LOCAL_IP: "127.0.0.1" },
  conf: {
    "spark.ui.enabled": false,
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
  },
};

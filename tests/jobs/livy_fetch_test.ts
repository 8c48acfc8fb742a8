import { assertEquals, assertRejects } from "@std/assert";
import { fetchSpark } from "../../jobs/livy/fetch_spark.ts";
import { LIVY_JARS } from "../../jobs/livy/locations.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { bytes, tempDir, test } from "../helpers.ts";
import { CLI, run } from "../process.ts";

const list = (path: string) => [...Deno.readDirSync(path)].map(({ name }) => name).sort();

/** A ZIP whose files hold their own paths, deflated and stored by turns. */
async function zipOf(paths: string[]) {
  const record = (size: number, fields: Record<number, number>) => {
    const view = new DataView(new ArrayBuffer(size));
    for (const [at, value] of Object.entries(fields)) view.setUint32(Number(at), value, true);
    return new Uint8Array(view.buffer);
  };
  const [files, directory]: Uint8Array[][] = [[], []];
  for (const [i, name] of paths.map(bytes).entries()) {
    const deflated = new Blob([name]).stream().pipeThrough(new CompressionStream("deflate-raw"));
    const data = i % 2 ? name : await new Response(deflated).bytes();
    const fields = {
      10: i % 2 ? 0 : 8,
      20: data.length,
      28: name.length,
      42: concat(files).length,
    };
    directory.push(record(46, { 0: 0x02014b50, ...fields }), name);
    files.push(record(30, { 0: 0x04034b50, 26: name.length }), name, data);
  }
  const end = record(22, { 0: 0x06054b50, 10: paths.length, 16: concat(files).length });
  return concat([...files, ...directory, end, bytes("a comment")]);
}

async function mirrorIn(path: string) {
  Deno.mkdirSync(`${path}/top/bin`, { recursive: true });
  Deno.writeTextFileSync(`${path}/top/bin/spark-submit`, "spark");
  const jars = LIVY_JARS.map((jar) => `livy/rsc-jars/${jar}-0.9.0.jar`);
  const archives: Record<string, Uint8Array> = {
    tgz: (await run("tar", ["-czf", "-", "top"], { cwd: path })).bytes,
    zip: await zipOf([...jars, "livy/jars/livy-server-0.9.0.jar"]),
  };
  const state = { requests: 0, damaged: "" };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async ({ url }) => {
    state.requests++;
    const [, kind, isSum] = /\/dist\/.*\.(tgz|zip)(\.sha512)?$/.exec(url) ?? [];
    if (!kind) return new Response(null, { status: 404 });
    const archive = archives[kind].slice(!isSum && state.damaged === kind ? 1 : 0);
    if (!isSum) return new Response(archive);
    const hex = new Uint8Array(await crypto.subtle.digest("SHA-512", archive)).toHex();
    const gnupg = `a.zip: ${hex.toUpperCase().replace(/.{8}/g, "$&\n ")}`;
    return new Response(kind === "tgz" ? `${hex}  a.tgz\n` : gnupg);
  });
  const url = `http://127.0.0.1:${server.addr.port}/dist/`;
  return Object.assign(state, { url, [Symbol.asyncDispose]: () => server.shutdown() });
}

test.process("fetch-spark unpacks Spark and Livy's four jars, once", async () => {
  await using dir = await tempDir();
  await using mirror = await mirrorIn(dir.path);
  const env = { XDG_CACHE_HOME: dir.path };
  const result = await run(Deno.execPath(), [...CLI, "fetch-spark", "--mirror", mirror.url], {
    env,
  });
  const directory = `${dir.path}/flintwire`;
  assertEquals(result.stdout, `SPARK_HOME=${directory}/spark\nLIVY_HOME=${directory}/livy\n`);
  assertEquals(Deno.readTextFileSync(`${directory}/spark/bin/spark-submit`), "spark");
  assertEquals(
    list(`${directory}/livy`).map((name) => Deno.readTextFileSync(`${directory}/livy/${name}`)),
    LIVY_JARS.map((jar) => `livy/rsc-jars/${jar}-0.9.0.jar`).sort(),
  );
  await fetchSpark({ directory, mirror: mirror.url });
  assertEquals(mirror.requests, 4);
});

test.process("a damaged or missing archive installs nothing", async () => {
  await using dir = await tempDir();
  await using mirror = await mirrorIn(dir.path);
  const directory = `${dir.path}/out`;
  await assertRejects(() => fetchSpark({ directory, mirror: `${mirror.url}../x` }), Error, "404");
  for (const [kind, left] of [["zip", []], ["tgz", ["livy"]]] as const) {
    mirror.damaged = kind;
    await assertRejects(() => fetchSpark({ directory, mirror: mirror.url }), Error, "SHA-512");
    assertEquals(list(directory), [...left]);
  }
});

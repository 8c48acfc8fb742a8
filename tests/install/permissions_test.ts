// Each row of the README's table is enough for its uses, and too little with any part left out.

import { assertEquals, assertMatch } from "@std/assert";
import { LIVY_JARS } from "../../jobs/livy/locations.ts";
import { test } from "../helpers.ts";
import { pathOf } from "../process.ts";
import { type Newcomer, newcomer, staticHost } from "./newcomer.ts";
import { project } from "./programs.ts";
import { driverOfOne } from "./spark_submit.ts";

/** A row's flags, by how the row begins. */
function flagsOf(start: string): string[] {
  const rows = Deno.readTextFileSync(pathOf("README.md")).split("\n");
  const needs = rows.find((row) => row.startsWith(`| ${start} `))!.split("|")[2];
  const own = needs.match(/--allow-[^ `]+/g) ?? [];
  return needs.includes("as `call`, and") ? [...flagsOf("`call`,"), ...own] : own;
}

/** The flags without each one, and without each item of a list. */
function weakened(flags: string[]): string[][] {
  return flags.flatMap((flag, at) => {
    const [name, items = []] = [flag.split("=")[0], flag.split("=")[1]?.split(",")];
    if (items.length < 2) return [flags.toSpliced(at, 1)];
    return items.map((_, i) => flags.with(at, `${name}=${items.toSpliced(i, 1)}`));
  });
}

/** Starts with `deno` and the given flags, and throws unless it then does its work. */
type Use = (deno: string[]) => Promise<unknown>;

async function assertLeast(user: Newcomer, row: string, ...uses: Use[]) {
  const places = {
    HOST: "127.0.0.1",
    CLONE: "../flintwire",
    CODE: ".,../flintwire",
    DIR: "data",
    TMP: "tmp",
    DENO: Deno.execPath(),
  };
  const flags = flagsOf(row)
    .map((flag) => flag.replace(/(?<==)[A-Z]+$/, (name) => places[name as "DIR"]));
  const reset = () => user.check(["sh", "-c", "rm -rf data/out.txt data/spark"]);
  for (const use of uses) {
    await reset().then(() => use(["deno", "run", ...flags]));
    for (const fewer of weakened(flags)) {
      await reset();
      const failure = await use(["deno", "run", ...fewer]).then(() => "It worked", String);
      assertMatch(failure, /--allow-|needs permission/, `${row} with only ${fewer.join(" ")}`);
    }
  }
}

const MAIN = "../flintwire/cli/main.ts";

async function setUp() {
  const user = await newcomer();
  user.write(project("../flintwire/mod.ts"));
  await user.check(["mkdir", "data", "tmp"]);
  user.write({ "data/a.txt": "hello" });

  const prints = (words: string, expected: string | RegExp, env = {}): Use => async (deno) => {
    const output = await user.check([...deno, ...words.split(" ")], { env });
    if (expected instanceof RegExp) assertMatch(output, expected);
    else assertEquals(output.trim(), expected);
  };
  /** A server, and then a client that may do anything, with AT for the server's address. */
  const serves = (words: string, client: string, expected: string): Use => async (deno) => {
    await using server = user.start([...deno, MAIN, ...words.split(" ")]);
    const at = /127\.0\.0\.1:\d+/.exec(await server.line())![0];
    await prints(`${MAIN} ${client.replace("AT", at)}`, expected)(["deno", "run", "-A"]);
  };
  const background = (words: string) =>
    user.start(["deno", "run", "-A", MAIN, ...words.split(" ")]);
  const least = (row: string, ...uses: Use[]) => assertLeast(user, row, ...uses);
  return { ...user, prints, serves, background, least };
}

test.process("the library's least permissions", async () => {
  await using user = await setUp();
  user.write({
    "memory.ts": `import { memoryPair, RpcEnv } from "../flintwire/mod.ts";
      const [near, far] = memoryPair();
      await using env = await RpcEnv.create();
      env.setupEndpoint("math", { add: (a, b) => a + b });
      env.accept(far);
      console.log(await (await env.setupEndpointRef(near, { name: "math" })).add(1, 2));`,
  });
  await user.least("The library in memory", user.prints("memory.ts", "3"));
  await user.least("Serving and calling", user.prints("call.ts", "3"));
  await user.least("Starting jobs", user.prints("job.ts", "[4,9]"));
});

test.process("the least permissions of clients", async () => {
  await using user = await setUp();
  await using server = user.background("serve math.ts --files data");
  await using driver = user.background("driver jobs.ts");
  await using livy = driverOfOne();
  const { clientId, secret } = livy.credentials;
  const at = `127.0.0.1:${await server.port()}`;
  await user.least(
    "`call`,",
    user.prints(`${MAIN} call spark://math@${at} add 1 2`, "3"),
    user.prints(`${MAIN} get spark://${at}/files/a.txt`, "hello"),
    user.prints(`${MAIN} probe ${at} math`, "ok: math"),
    user.prints(`${MAIN} submit 127.0.0.1:${await driver.port()} square 3`, "9"),
    user.prints(
      `${MAIN} sql one --connect 127.0.0.1:${livy.port} --client-id ${clientId}`,
      "n\n1",
      {
        _SPARK_AUTH_SECRET: secret,
      },
    ),
    user.serves(`gateway --to ${at}`, "call ws://math@AT add 1 2", "3"),
  );
  await user.least("`get -o FILE`", async (deno) => {
    await user.prints(`${MAIN} get spark://${at}/files/a.txt -o data/out.txt`, "")(deno);
    assertEquals(Deno.readTextFileSync(`${user.app}/data/out.txt`), "hello");
  });
  await user.least("`submit MODULE`,", user.prints(`${MAIN} submit jobs.ts squares [3]`, "[9]"));
});

test.process("the least permissions of servers", async () => {
  await using user = await setUp();
  await user.least("`call`,", user.serves("serve --http-port 0", "call AT hi", "hi"));
  await user.least(
    "`serve MODULE`",
    user.serves("serve math.ts", "call spark://math@AT add 1 2", "3"),
  );
  await user.least(
    "`serve --files DIR`",
    user.serves("serve --files data", "get spark://AT/files/a.txt", "hello"),
  );
  await user.least("Several", async (deno) => {
    const server = user.start([...deno, MAIN, "serve", "-c", "spark.rpc.io.serverThreads=2"]);
    const line = await server.line().finally(() => server[Symbol.asyncDispose]());
    assertMatch(line, / with 2 threads$/, await server.stderr);
  });
  await user.least("`submit MODULE`,", user.serves("driver jobs.ts", "submit AT square 3", "9"));
  const service = "shuffle-service --host 127.0.0.1 --port 0 --root data";
  await user.least("`shuffle-service`", user.serves(service, "probe AT", "ok: shuffle service"));
});

test.process("the least permissions of sql, with a stand-in for spark-submit", async () => {
  await using user = await setUp();
  await user.check(["mkdir", "data/bin"]);
  const fake = `exec deno run -A "${pathOf("tests/install/spark_submit.ts")}" "$@"`;
  user.write({
    "data/bin/spark-submit": `#!/bin/sh\n${fake}\n`,
    ...Object.fromEntries(LIVY_JARS.map((jar) => [`data/${jar}-0.9.0.jar`, ""])),
  });
  await user.check(["chmod", "+x", "data/bin/spark-submit"]);
  const env = { TMPDIR: `${user.app}/tmp`, HADOOP_CONF_DIR: "", YARN_CONF_DIR: "" };
  const words = `${MAIN} sql one --spark-home data --livy-home data`;
  await user.least("`sql`", user.prints(words, "n\n1", env));
});

test.process("the least permissions of fetch-spark, from a mirror on loopback", async () => {
  await using user = await setUp();
  const archive = "spark/spark-3.5.10/spark-3.5.10-bin-hadoop3.tgz";
  const pack = `mkdir -p data/livy top/bin $(dirname ${archive}) && touch top/bin/spark-submit &&
    tar -czf ${archive} top && sha512sum ${archive} > ${archive}.sha512`;
  await user.check(["sh", "-c", pack]);
  await using mirror = staticHost(user.app);
  const words = `${MAIN} fetch-spark data --mirror ${mirror.url}`;
  await user.least("`fetch-spark DIR`", user.prints(words, /^SPARK_HOME=.*data\/spark$/m));
});

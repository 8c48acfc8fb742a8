import { assertEquals, assertRejects } from "@std/assert";
import { toText } from "@std/streams";
import { ask, RpcEnv, RpcError, send } from "../../mod.ts";
import { assertFails, cli } from "../cli/helpers.ts";
import { tempDir, test } from "../helpers.ts";
import { check, Child } from "../process.ts";
import { asArguments, CTR } from "../security/helpers.ts";
import { startCluster } from "./cluster.ts";
import { asProperties, compile, JVM_FLAGS, SPARK_3, SPARK_4 } from "./spark.ts";

for (const version of [SPARK_3, SPARK_4]) {
  const classPath = await compile(version, [
    "tests/interop/EndpointPeer.java",
    "tests/interop/Peers.java",
  ]);
  const java = (
    conf: object,
    ...args: string[]
  ) => [...JVM_FLAGS, ...asProperties(conf), "-cp", classPath, "EndpointPeer", ...args];

  for (const [mode, conf] of Object.entries({ plain: {}, AES: CTR })) {
    test(`Spark ${version}, ${mode}: its RpcEnv asks our endpoint, and downloads our file`, async () => {
      await using dir = await tempDir();
      await Deno.writeTextFile(`${dir.path}/a b.txt`, "file");
      await using env = await RpcEnv.create({ port: 0, conf });
      let last: unknown;
      env.setupEndpoint("echo", {
        receive: (message: unknown) => last = message,
        receiveAndReply: (message: unknown) =>
          message === "fail"
            ? Promise.reject(new RpcError("as asked"))
            : message === "last"
            ? last
            : message,
      });
      const url = env.fileServer.addFile(`${dir.path}/a b.txt`);
      assertEquals(
        (await check("java", java(conf, "ask", `${env.port}`, url))).trim().split("\n"),
        [
          ...["sent", "true", "true", "true", "true", "as asked"],
          ...[`Cannot find endpoint: spark://none@127.0.0.1:${env.port}`, "file"],
        ],
      );
    });

    test(`Spark ${version}, ${mode}: we ask its endpoint, and download its file`, async () => {
      await using dir = await tempDir();
      await Deno.writeTextFile(`${dir.path}/a b.txt`, "file");
      await using spark = new Child("java", java(conf, "serve", `${dir.path}/a b.txt`));
      const url = await spark.line();
      await using env = await RpcEnv.create({ conf });
      const remote = await env.setupEndpointRef(new URL(url), { name: "echo" });
      await send(remote, "sent");
      const messages = ["hé\0😀", "x".repeat(70_000), false, Uint8Array.of(1, 2)];
      assertEquals(await Promise.all(["last", ...messages].map((m) => ask(remote, m))), [
        "sent",
        ...messages,
      ]);
      await assertRejects(() => ask(remote, "fail"), RpcError, "IllegalStateException: as asked");
      await assertRejects(
        () => env.setupEndpointRef(new URL(url), { name: "none" }),
        RpcError,
        "none",
      );
      assertEquals(await toText(await env.openChannel(url)), "file");
    });
  }

  test(`Spark ${version}: probe tells a Master, a Worker and a shuffle service`, async () => {
    await using shuffle = new Child("java", java({}, "shuffle"));
    await using cluster = await startCluster(version);
    const probe = async (port: number, ...args: string[]) =>
      (await cli(["probe", `spark://127.0.0.1:${port}`, "--timeout", "30s", ...args])).stdout;
    assertEquals(await probe(cluster.masterPort, "Master"), "ok: Master\n");
    assertEquals(await probe(cluster.workerPort, "Worker"), "ok: Worker\n");
    assertEquals(await probe(cluster.workerPort), "ok: endpoints\n");
    assertEquals(await probe(await shuffle.port()), "ok: shuffle service\n");
    await assertFails(["probe", `127.0.0.1:${cluster.workerPort}`, "Master"], 1, /Could not find/);

    await using env = await RpcEnv.create();
    const master = await env.setupEndpointRef(`spark://Master@127.0.0.1:${cluster.masterPort}`);
    await assertRejects(() => ask(master, "hello"), RpcError, "Unsupported message");
  });

  test(`Spark ${version}: probe reaches an authenticated Master only with its secret`, async () => {
    await using cluster = await startCluster(version, { conf: CTR, hasWorker: false });
    const args = ["probe", `127.0.0.1:${cluster.masterPort}`, "Master", "--timeout", "30s"];
    const aes = asArguments({ "spark.network.crypto.enabled": true });
    for (const flags of [[], aes]) {
      const env = { _SPARK_AUTH_SECRET: "hunter2" };
      assertEquals((await cli([...args, ...flags], { env })).stdout, "ok: Master\n");
      await assertFails([...args, ...flags], 1, /check spark.authenticate.secret/, {
        env: { _SPARK_AUTH_SECRET: "wrong" },
      });
    }
    await assertFails(args, 1, /./);
  });
}

import { assertEquals, assertMatch } from "@std/assert";
import { cli, start } from "../cli/helpers.ts";
import { tempDir, until } from "../helpers.ts";

const MODULE = `
if (await Deno.stat(new URL("stuck", import.meta.url)).catch(() => false)) {
  console.log("importing");
  await new Promise((resolve) => setTimeout(resolve, 1e9));
}
export const end = () => void setTimeout(() => self.close());
`;

const onLinux = { ignore: Deno.build.os !== "linux" };
const threads = (count: number) => ["--conf", `spark.rpc.io.serverThreads=${count}`];

Deno.test(
  "a Worker that closes is replaced, and one stuck in its import holds up no stop",
  onLinux,
  async () => {
    await using dir = await tempDir();
    await Deno.writeTextFile(`${dir.path}/m.js`, MODULE);
    await using running = start("serve", `${dir.path}/m.js`, ...threads(2));
    const port = await running.port();
    await Deno.writeTextFile(`${dir.path}/stuck`, "");
    await cli(["call", `spark://m@127.0.0.1:${port}`, "end"]);
    await using starting = start("serve", `${dir.path}/m.js`, ...threads(2));
    for (const [server, exitCode] of [[running, 0], [starting, 143]] as const) {
      assertEquals(await server.line(), "importing");
      let code: number | undefined;
      server.process.status.then((status) => code = status.code);
      server.process.kill("SIGTERM");
      await until(() => code !== undefined);
      assertEquals(code, exitCode);
    }
  },
);

Deno.test("0 threads are the default number, and too many are cut down", onLinux, async () => {
  const cores = ["--conf", "spark.rpc.io.threads=3"];
  await using usual = start("serve", ...threads(0), ...cores);
  assertMatch(await usual.line(), / with 3 threads$/);
  await using crowd = start("serve", ...threads(100_000));
  const limit = Math.max(32, navigator.hardwareConcurrency);
  assertMatch(await crowd.line(), new RegExp(` with ${limit} threads$`));
});

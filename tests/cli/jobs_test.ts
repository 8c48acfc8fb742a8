import { assertEquals, assertMatch } from "@std/assert";
import { tempDir, test, until } from "../helpers.ts";
import { exists } from "../jobs/helpers.ts";
import { Child, CLI, pathOf } from "../process.ts";
import { assertFails, assertObservable, cli } from "./helpers.ts";

const MODULE = pathOf("tests/jobs/fixtures.ts");

test.process("submit runs a job of a module, with states on standard error", async () => {
  const [{ stdout, stderr }] = await Promise.all([
    cli(["submit", MODULE, "mapOf", '["echo", [9007199254740993, "\\u009b"]]']),
    assertFails(["submit", MODULE, "fail", '"as asked"', "-q"], 1, /as asked/),
    assertFails(["submit", MODULE, "echo", "bare words"], 2, /expected JSON/),
  ]);
  assertEquals(stdout, '[9007199254740993,"\\u009b"]\n');
  assertMatch(stderr, /^SENT as job \S+\nQUEUED\nSTARTED\nSUCCEEDED\n$/);
});

test.process("driver serves clients that know its secret, and Ctrl-C cancels a job", async () => {
  await using dir = await tempDir();
  const env = { _SPARK_AUTH_SECRET: "hunter2" };
  await using driver = new Child(Deno.execPath(), [...CLI, "driver", MODULE, "--http-port", "0"], {
    env,
  });
  const url = `spark://127.0.0.1:${await driver.port()}`;
  await assertObservable(await driver.port());
  assertEquals((await cli(["submit", url, "add", "[1,2]"], { env })).stdout, "3\n");
  await assertFails(["submit", url, "add", "[1,2]"], 1, /secret/);

  const gate = `${dir.path}/gate`;
  await using submit = new Child(Deno.execPath(), [...CLI, "submit", url, "gate", `"${gate}"`], {
    env,
  });
  await until(() => exists(`${gate}.waiting`));
  submit.process.kill("SIGINT");
  assertEquals((await submit.process.status).code, 130);
  assertMatch(await submit.stderr, /CANCELLED/);
  await until(() => exists(`${gate}.aborted`));
  driver.process.kill("SIGTERM");
  assertEquals((await driver.process.status).code, 0);
});

import { assert, assertEquals } from "@std/assert";
import { tempDir, test, until } from "../helpers.ts";
import { startCluster } from "../interop/cluster.ts";
import { SPARK_4 } from "../interop/spark.ts";
import { Child, CLI, pathOf } from "../process.ts";
import { Browser } from "./chromium.ts";
import { bundle } from "./tools.ts";

const NAME = "<b>Ada</b> & é";

test("the example page", async (t) => {
  await using folder = await tempDir();
  const script = `${folder.path}/page.js`;
  await Deno.writeTextFile(script, await bundle("examples/page/page.ts"));
  const args = ["run", "-A", pathOf("examples/page/server.ts"), "0", script];
  await using server = new Child(Deno.execPath(), args);
  const origin = `http://127.0.0.1:${await server.port()}`;
  await using browser = await Browser.start();

  const element = (selector: string) => `document.querySelector(${JSON.stringify(selector)})`;
  const shown = (form: string) => browser.evaluate(`${element(`#${form} output`)}.textContent`);
  const submit = async (form: string, fields: Record<string, string>) => {
    for (const [name, value] of Object.entries(fields)) {
      await browser.evaluate(`${element(`[name=${name}]`)}.value = ${JSON.stringify(value)}`);
    }
    await browser.evaluate(`${element(`#${form} button`)}.click()`);
  };
  const outcome = async (form: string): Promise<string> => {
    await until(() => browser.evaluate(`!${element(`#${form} button`)}.disabled`), form);
    return await shown(form);
  };
  const answer = (form: string, fields: Record<string, string>) =>
    submit(form, fields).then(() => outcome(form));
  const load = async () => {
    await browser.open(origin);
    await until(() => shown("account"));
    return await shown("account");
  };

  await t.step("runs no job before signing in", async () => {
    assertEquals(await load(), "Not signed in");
    const text = await answer("job", { limit: "100" });
    assert(text.startsWith("Cannot connect"), text);
  });

  await t.step("keeps a name as text, and its cookie from scripts", async () => {
    assertEquals(await answer("account", { user: NAME }), `Signed in as ${NAME}`);
    assertEquals(await load(), `Signed in as ${NAME}`);
    assertEquals(await browser.evaluate("document.cookie"), "");
  });

  await t.step("runs a job as the user", async () => {
    assertEquals(await answer("job", { limit: "100000" }), `9,592 primes, counted for ${NAME}`);
    assertEquals(await browser.evaluate(`${element("progress")}.value`), 1);
  });

  await t.step("reaches a real Spark Master through the gateway", async () => {
    await using cluster = await startCluster(SPARK_4, { hasWorker: false });
    const flags = ["--to", `127.0.0.1:${cluster.masterPort}`, "--port", "0", "--origin", origin];
    await using bridge = new Child(Deno.execPath(), [...CLI, "gateway", ...flags]);
    const gateway = `ws://127.0.0.1:${await bridge.port()}`;
    const missing = await answer("daemon", { gateway, endpoint: "<i>Nobody</i>" });
    assertEquals(missing, "Could not find <i>Nobody</i>.");
    const found = await answer("daemon", { gateway, endpoint: "Master" });
    assert(/^Master answered in \d+ ms$/.test(found), found);
  });

  await t.step("shows a job's progress while it runs, and cancels it", async () => {
    await submit("job", { limit: "60000000" });
    await until(async () => /^STARTED: [1-9]\d* of 40 tasks$/.test(await shown("job")));
    await browser.evaluate(`${element("#cancel")}.click()`);
    assertEquals(await outcome("job"), "The job was cancelled");
  });

  await t.step("takes no sign-in from another origin", async () => {
    const request = { method: "POST", headers: { origin: "http://localhost:1" } };
    const response = await fetch(`${origin}/session?name=Eve`, request);
    assertEquals([response.status, await response.text()], [403, "Unknown origin\n"]);
  });

  assertEquals(browser.uncaught, []);
});

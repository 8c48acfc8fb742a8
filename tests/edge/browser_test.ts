import { assertEquals, assertRejects } from "@std/assert";
import { test } from "../helpers.ts";
import { startBackend } from "./backend.ts";
import { Browser } from "./chromium.ts";
import { EXERCISED, SUBMITTED } from "./programs/exercise.ts";
import { bundle } from "./tools.ts";

test("Chromium", async (t) => {
  await using backend = await startBackend({
    "/page.js": await bundle("tests/edge/programs/page.ts"),
    "/worker.js": await bundle("tests/edge/programs/web_worker.ts"),
    "/client.js": await bundle("tests/edge/programs/typed_client.ts"),
  });
  await using browser = await Browser.start();
  const { host } = backend;
  const run = (name: string, args: string[], module = "/page.js") =>
    browser.evaluate(`import("${module}").then((it) => it.${name}(...${JSON.stringify(args)}))`);
  const whoAmI = (...token: string[]) => run("whoAmI", [`ws://${host}/private`, ...token]);
  await browser.open(`http://${host}/`);

  await t.step("calls both ways, streams and cancels over a WebSocket", async () => {
    assertEquals(await run("exercise", [`ws://${host}/open`]), EXERCISED);
  });

  await t.step("does the same over a message port to a Worker", async () => {
    assertEquals(await run("exerciseWorker", ["/worker.js"]), EXERCISED);
  });

  await t.step("submits a job, follows it, and cancels another", async () => {
    assertEquals(await run("submit", [`ws://${host}/driver`]), SUBMITTED);
  });

  await t.step("runs the bundle that is weighed", async () => {
    assertEquals(await run("countToSum", [`ws://math@${host}/open`], "/client.js"), [1, 2, 3]);
  });

  await t.step("is let in by a token or a cookie, and not without", async () => {
    await assertRejects(() => whoAmI(), Error, "Cannot connect");
    await assertRejects(() => whoAmI("eve"), Error, "Cannot connect");
    assertEquals(await whoAmI("ada"), "Ada, by token");
    await browser.evaluate(`fetch("/sign-in")`);
    assertEquals(await whoAmI(), "Ada, by cookie");
  });

  await t.step("is refused from another origin, even with a good token", async () => {
    await browser.open(`http://localhost:${backend.port}/`);
    await assertRejects(() => whoAmI("ada"), Error, "Cannot connect");
  });

  assertEquals(browser.uncaught, []);
});

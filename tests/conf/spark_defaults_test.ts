import { assert, assertRejects } from "@std/assert";
import { loadSparkDefaults } from "../../mod.ts";
import { tempDir, test } from "../helpers.ts";

test.files("loadSparkDefaults() refuses a key that an invisible character would hide", async () => {
  await using dir = await tempDir();
  const key = "spark.authenticate.secret";
  for (
    const [code, text] of [
      ["00A0", `${key}\u00a0hunter2`],
      ["00A0", `\u00a0${key} hunter2`],
      ["200B", `${key}\u200b hunter2`],
      ["FEFF", `spark.a 1\n\ufeff${key} hunter2`],
    ]
  ) {
    await Deno.writeTextFile(`${dir.path}/a.conf`, text);
    const load = () => loadSparkDefaults(`${dir.path}/a.conf`);
    const { message } = await assertRejects(load, Error, `${key} has the invisible U+${code}`);
    assert(!message.includes("hunter2"));
  }
});

import { assertEquals, assertRejects, assertThrows } from "@std/assert";
import { loadSparkDefaults, parseProperties } from "../../mod.ts";
import { tempDir, test } from "../helpers.ts";
import vectors from "../vectors/spark-conf.json" with { type: "json" };

test("parseProperties() reads what Spark reads", () => {
  for (const { name, text, parsed, error } of vectors.defaultsFiles) {
    if (error) assertThrows(() => parseProperties(text), SyntaxError, "line 1", name);
    else if (!name.startsWith("BOM")) assertEquals<unknown>(parseProperties(text), parsed, name);
  }
});

test("parseProperties() reads a file from Windows like a clean one", () => {
  const text = "\uFEFFspark.a\t1\r\n\r\n  spark.b = 2 \r\n";
  assertEquals(parseProperties(text), { "spark.a": "1", "spark.b": "2" });
});

test("parseProperties() names UTF-16 as the cause", () => {
  assertThrows(() => parseProperties("s\0p\0a\0r\0k\0"), SyntaxError, "UTF-16");
});

test("parseProperties() takes __proto__ as an ordinary key", () => {
  assertEquals(Object.entries(parseProperties("__proto__ x")), [["__proto__", "x"]]);
});

test.files("loadSparkDefaults() keeps Spark's keys, and names a file it cannot read", async () => {
  await using dir = await tempDir();
  await Deno.writeTextFile(`${dir.path}/a.conf`, "spark.a 1\nother 2\n");
  assertEquals(await loadSparkDefaults(`${dir.path}/a.conf`), { "spark.a": "1" });
  await assertRejects(() => loadSparkDefaults(`${dir.path}/b.conf`), Error, "b.conf");
});

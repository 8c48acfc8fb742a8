import { assertEquals, assertMatch } from "@std/assert";
import { FORMATS } from "../../cli/sql_format.ts";
import { splitStatements, statementsOf } from "../../cli/sql_script.ts";
import type { SqlValue } from "../../jobs/livy/sql_values.ts";
import { bytes, test, until } from "../helpers.ts";
import { FakeDriver, resultText } from "../jobs/livy_fake.ts";
import { Child, CLI, run } from "../process.ts";

async function render(format: keyof typeof FORMATS, columns: string[], ...pages: SqlValue[][][]) {
  const schema = columns.map((column) => column.split(" "))
    .map(([name, type]) => ({ name, type, nullable: true }));
  const text = FORMATS[format](ReadableStream.from(pages.map((rows) => ({ schema, rows }))));
  return (await Array.fromAsync(text)).join("");
}

test("a table aligns its cells, and escapes what would drive a terminal", async () => {
  assertEquals(
    await render("table", ["name string", "n bigint"], [["日本", 1n], ["\x1b\n", null]], [[
      "",
      22n,
    ]]),
    "name     |    n\n---------+-----\n日本     |    1\n\\x1b\\x0a | NULL\n         |   22\n(3 rows)\n",
  );
});

test("in CSV, text cannot become a formula, and numbers stay numbers", async () => {
  const texts = ["=1+1", " @a", "-2", "\t", 'a"b,\n', "a;=1", "", null];
  assertEquals(
    await render("csv", ["=h string", "d decimal(3,1)"], texts.map((text) => [text, "-1.5"])),
    `'=h,d\n` + ["'=1+1", "' @a", "'-2", `"'\t"`, '"a""b,\n"', '"a;=1"', '""', ""]
      .map((field) => `${field},-1.5\n`).join(""),
  );
});

test("JSON is one exact document, with every column", async () => {
  const columns = ["a bigint", "a double", "a_2 string", "1 binary"];
  assertEquals(
    await render("json", columns, [], [[2n ** 63n - 1n, NaN, "007\x9b", Uint8Array.of(255)]]),
    '[\n{"a":9223372036854775807,"a_3":"NaN","a_2":"007\\u009b","1":"/w=="}\n]\n',
  );
  assertEquals([await render("json", columns, []), await render("json", [], [])], ["[]\n", ""]);
});

test("scripts split only at semicolons outside quotes and comments", () => {
  const whole = ["a ';\\';' \";\" `;`", "b r'\\'", "-- ;\nc /* ; /* ; */ ; */", "d"];
  assertEquals(statementsOf(`${whole.join(";\n")};; -- the end`), whole);
  assertEquals(splitStatements("a; b 'c;\n"), { statements: ["a"], rest: " b 'c;\n" });
});

function against({ port, credentials: { clientId, secret } }: FakeDriver, ...more: string[]) {
  const args = [...CLI, "sql", "--connect", `127.0.0.1:${port}`, "--client-id", clientId, ...more];
  return { args, env: { _SPARK_AUTH_SECRET: secret } };
}

test.process("sql runs a script with parameters, up to its first failure", async () => {
  await using driver = new FakeDriver();
  driver.results.set("good", [`.${resultText([["n", "int", "integer"]], [[1]])}`]);
  driver.results.set("bad", ['!["Syntax error\\nbad\\u001b\\n^^^","trace"]']);
  const { args, env } = against(driver, "--param", "day=x=y");
  const result = await run(Deno.execPath(), args, { env, input: bytes("good; bad; good") });
  assertEquals([result.code, result.stdout], [1, "n\n1\n"]);
  assertEquals(result.stderr, "flintwire: Syntax error\nbad\\x1b\n^^^\n");
  const sent = driver.statements.slice(1).map(({ request }) => request!.params);
  assertEquals(sent, Array(2).fill({ day: ["string", "x=y"] }));
});

test.process("Ctrl-C cancels the statement on the driver", async () => {
  await using driver = new FakeDriver();
  const { args, env } = against(driver, "endless");
  await using child = new Child(Deno.execPath(), args, { env });
  await until(() => driver.statements[1]);
  child.process.kill("SIGINT");
  assertEquals([(await child.process.status).code, driver.statements[1].state], [130, "Cancelled"]);
});

test.process("without Spark, sql says how to get it", async () => {
  const env = { XDG_CACHE_HOME: "/nonexistent" };
  const { code, stderr } = await run(Deno.execPath(), [...CLI, "sql", "select 1"], { env });
  assertEquals(code, 2);
  assertMatch(stderr, /^flintwire: Cannot find Spark.*fetch-spark\n$/);
});

import { assertEquals, assertMatch } from "@std/assert";
import { tempDir, test } from "./helpers.ts";
import { check, pathOf } from "./process.ts";

test.process("mod.ts works when imported by URL, with no config", async () => {
  await using dir = await tempDir();
  await using files = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    (request) =>
      new Response(Deno.readFileSync(pathOf(new URL(request.url).pathname)), {
        headers: { "content-type": "application/typescript" },
      }),
  );
  await Deno.writeTextFile(
    `${dir.path}/main.ts`,
    `import { TransportConf, TransportContext } from "http://127.0.0.1:${files.addr.port}/mod.ts";
    const context = new TransportContext(new TransportConf("rpc"), { receive: (body) => body });
    await using server = await context.createServer({ port: 0 });
    await using client = await context.createClient({ port: server.port });
    console.log((await client.sendRpc(Uint8Array.of(4, 2))).join(""));`,
  );
  const args = [
    "run",
    "--no-config",
    "--allow-import=127.0.0.1",
    "--allow-net=127.0.0.1",
    "main.ts",
  ];
  const options = { cwd: dir.path, env: { DENO_DIR: `${dir.path}/cache` } };
  assertEquals(await check(Deno.execPath(), args, options), "42\n");
});

test.process("the demo runs", async () => {
  const output = await check(Deno.execPath(), ["run", "-A", pathOf("examples/demo.ts")]);
  assertMatch(output, /calls a second[^]*MB\/s/);
});

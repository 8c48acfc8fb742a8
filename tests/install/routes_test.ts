import { assertEquals, assertMatch } from "@std/assert";
import manifest from "../../deno.json" with { type: "json" };
import { test } from "../helpers.ts";
import { type Newcomer, newcomer, staticHost } from "./newcomer.ts";
import { project } from "./programs.ts";

const RUN = ["deno", "run", "-A", "--unstable-net"];

async function assertLibraryWorks(user: Newcomer, ...flags: string[]) {
  assertEquals(await user.check(["deno", "run", "--check", ...flags, "call.ts"]), "3\n");
  assertEquals(await user.check(["deno", "run", "--check", ...flags, "job.ts"]), "[4,9]\n");
}

async function assertCommandWorks(user: Newcomer, ...flintwire: string[]) {
  const cli = (...args: string[]) => user.check([...flintwire, ...args]);
  assertEquals(await cli("--version"), `flintwire ${manifest.version}\n`);
  assertEquals(await cli("submit", "jobs.ts", "squares", "[2,3]"), "[4,9]\n");

  for (const threads of [1, 2]) {
    const setting = `spark.rpc.io.serverThreads=${threads}`;
    await using server = user.start([...flintwire, "serve", "math.ts", "--conf", setting]);
    const line = await server.line();
    assertMatch(line, new RegExp(`^Listening on spark://\\S+ with ${threads} threads?$`));
    const address = `spark://math@${/127\.0\.0\.1:\d+/.exec(line)}`;
    assertEquals(await cli("call", address, "add", "1", "2"), "3\n");
    assertEquals(await cli("call", address, "isCancelled"), "false\n");
    assertMatch((await user.run([...flintwire, "call", address, "refuse"])).stderr, /Not today/);
  }

  const shuffle =
    "shuffle-service --host 127.0.0.1 --port 0 --root . -c spark.shuffle.io.serverThreads=2";
  await using service = user.start([...flintwire, ...shuffle.split(" ")]);
  const [, address] = /^Listening on (\S+) with 2 threads$/.exec(await service.line()) ?? [];
  assertEquals(await cli("probe", address), "ok: shuffle service\n");
}

test.process("mod.ts by URL, with no config", async () => {
  await using user = await newcomer();
  await using site = staticHost(user.clone);
  user.write(project(`${site.url}/mod.ts`));
  await assertLibraryWorks(user, "-A");
  const scoped = ["--allow-net=127.0.0.1", "--allow-read=.", `--allow-run=${Deno.execPath()}`];
  await assertLibraryWorks(user, `--allow-import=${site.host}`, ...scoped);
});

test.process("the CLI by URL", async () => {
  await using user = await newcomer();
  await using site = staticHost(user.clone);
  user.write(project(`${site.url}/mod.ts`));
  await assertCommandWorks(user, ...RUN, `${site.url}/cli/main.ts`);
});

// Without its config the command lacks the package's name, so modules must import it by path.
for (
  const [flags, specifier] of [
    ["--config deno.json", manifest.name],
    ["--unstable-net", "../flintwire/mod.ts"],
  ]
) {
  test.process(`deno install -g ${flags}, from a clone`, async () => {
    await using user = await newcomer();
    const install = `deno install -g -A ${flags} -n flintwire cli/main.ts`;
    await user.check(install.split(" "), { cwd: user.clone });
    const imports = { [manifest.name]: "../flintwire/mod.ts" };
    user.write({ ...project(specifier), "deno.json": JSON.stringify({ imports }) });
    await assertCommandWorks(user, "flintwire");
  });
}

test.process("a clone, under the package's name in deno.json", async () => {
  await using user = await newcomer();
  const imports = { [manifest.name]: "../flintwire/mod.ts" };
  user.write({ ...project(manifest.name), "deno.json": JSON.stringify({ imports }) });
  await assertLibraryWorks(user, "-A");
  await assertCommandWorks(user, ...RUN, "--config", "deno.json", "../flintwire/cli/main.ts");
});

test.process("the tarball of deno pack", async (t) => {
  await using user = await newcomer();
  await user.check(["deno", "pack", "-o", "../flintwire.tgz"], { cwd: user.clone });
  await Deno.remove(user.clone, { recursive: true });
  const npm = ["--offline", "--no-audit", `--cache=${user.path}/npm`];
  await user.check(["npm", "install", "../flintwire.tgz", ...npm]);
  user.write(project(manifest.name));
  await t.step("the library", () => assertLibraryWorks(user, "-A"));
  await t.step(
    "the CLI",
    () => assertCommandWorks(user, ...RUN, `node_modules/${manifest.name}/cli/main.js`),
  );
});

test.process("deno publish would ship the source and the manual, and no more", async () => {
  await using user = await newcomer();
  const { code, stderr } = await user.run(["deno", "publish", "--dry-run"], { cwd: user.clone });
  assertEquals(code, 0, stderr);
  const shipped = stderr.matchAll(/^ +file:.*\/flintwire\/([^/ ]+)\S* \(/gm).map(([, top]) => top);
  const forDevelopers = /^(\..*|bench|examples|tests)$/;
  const wanted = Deno.readDirSync(user.clone).map(({ name }) => name)
    .filter((name) => !forDevelopers.test(name));
  assertEquals([...new Set(shipped)].sort(), [...wanted].sort());
});

import { tempDir } from "../helpers.ts";
import { check, Child, pathOf, run } from "../process.ts";

/**
 * A machine that has Deno and nothing cached, with a clone in `flintwire/` and an empty `app/`
 * beside it. The clone is of the files as they are now, committed or not.
 */
export async function newcomer() {
  await using cleanUp = new AsyncDisposableStack();
  const { path } = cleanUp.use(await tempDir());
  const [origin, clone, app] = ["origin.git", "flintwire", "app"].map((name) => `${path}/${name}`);
  const git = (...args: string[]) =>
    check("git", ["-c", "user.name=test", "-c", "user.email=", ...args], { cwd: pathOf(".") });
  await git("init", "--bare", origin);
  await Deno.mkdir(`${origin}/info`, { recursive: true });
  await Deno.writeTextFile(`${origin}/info/exclude`, ".cache\n"); // It may be a link.
  await git(`--git-dir=${origin}`, "--work-tree=.", "add", "--all");
  await git(`--git-dir=${origin}`, "--work-tree=.", "commit", "--no-gpg-sign", "--message=Copy");
  await git("clone", `file://${origin}`, clone);
  await Deno.mkdir(app);

  const env = {
    DENO_DIR: `${path}/cache`,
    DENO_INSTALL_ROOT: `${path}/root`,
    DENO_NO_UPDATE_CHECK: "1",
    DENO_NO_PROMPT: "1",
    PATH: `${path}/root/bin:${Deno.execPath().replace(/\/[^/]*$/, "")}:${Deno.env.get("PATH")}`,
    // Deno starts no process under a scoped --allow-run while this is set.
    LD_LIBRARY_PATH: "",
  };
  const inApp = (options: Deno.CommandOptions = {}) => ({
    cwd: app,
    ...options,
    env: { ...env, ...options.env },
  });
  const owned = cleanUp.move();
  type Options = Deno.CommandOptions;
  return {
    path,
    clone,
    app,
    inApp,
    run: ([name, ...args]: string[], options?: Options) => run(name, args, inApp(options)),
    check: ([name, ...args]: string[], options?: Options) => check(name, args, inApp(options)),
    start: ([name, ...args]: string[], options?: Options) => new Child(name, args, inApp(options)),
    write(files: Record<string, string>) {
      for (const [name, text] of Object.entries(files)) {
        Deno.writeTextFileSync(`${app}/${name}`, text);
      }
    },
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

export type Newcomer = Awaited<ReturnType<typeof newcomer>>;

/** Serves a folder on loopback as a plain static host does, with no type that says TypeScript. */
export function staticHost(folder: string) {
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    (request) =>
      Deno.readFile(folder + new URL(request.url).pathname).then(
        (body) => new Response(body, { headers: { "content-type": "text/plain" } }),
        () => new Response(null, { status: 404 }),
      ),
  );
  const host = `127.0.0.1:${server.addr.port}`;
  return { host, url: `http://${host}`, [Symbol.asyncDispose]: () => server.shutdown() };
}

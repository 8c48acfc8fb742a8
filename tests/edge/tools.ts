import { tempDir } from "../helpers.ts";
import { check, Child, pathOf } from "../process.ts";
import { installPackages } from "./npm.ts";

const BIN = `${await installPackages("tests/edge/tools/package.json", "edge")}/.bin`;

/** The platform's own binary, so that killing it leaves no child of a Node wrapper behind. */
const WORKERD = (await check("node", ["-p", "require('workerd').default"], { cwd: `${BIN}/../..` }))
  .trim();

/** One minified module, as docs/edge.md builds it. */
export function bundle(entry: string, ...flags: string[]): Promise<string> {
  const how = ["--bundle", "--minify", "--format=esm", "--target=es2024"];
  return check(`${BIN}/esbuild`, [entry, ...how, ...flags], { cwd: pathOf(".") });
}

/** Runs a Worker under the example's configuration, on a free port. */
export async function startWorker(entry: string, env: Record<string, string> = {}) {
  await using running = new AsyncDisposableStack();
  const { path: cwd } = running.use(await tempDir());
  await Deno.mkdir(`${cwd}/dist`);
  await Deno.writeTextFile(`${cwd}/dist/worker.js`, await bundle(entry));
  await Deno.copyFile(pathOf("examples/worker/config.capnp"), `${cwd}/config.capnp`);
  const args = ["serve", "config.capnp", "--socket-addr=http=127.0.0.1:0", "--control-fd=1"];
  const child = running.use(new Child(WORKERD, args, { cwd, env }));
  const { port } = JSON.parse(await child.line());
  const stack = running.move();
  return {
    host: `127.0.0.1:${port}`,
    /** Stops it, and gives what it has logged. */
    stop: () => stack.disposeAsync().then(() => child.stderr),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

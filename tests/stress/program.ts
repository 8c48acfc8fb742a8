import { assert, assertEquals } from "@std/assert";
import { sleep, tempDir } from "../helpers.ts";
import type { Ports } from "./programs/operations.ts";
import { check, Child, pathOf } from "../process.ts";

export const MIB = 1024 * 1024;

/** How many descriptors a Deno process may have here. It raises its soft limit to the hard one. */
const DESCRIPTOR_LIMIT = Number(await check("sh", ["-c", "ulimit -Hn"])) || Infinity;

type Vitals = { bytes: number; descriptors: number; timers: number; unhandled: string[] };

/** One of programs/, in a process of its own. */
export class Program extends Child {
  constructor(name: string, { descriptors = 0, permissions = ["-A"] } = {}) {
    const limit = descriptors ? `ulimit -n ${descriptors} && ` : "";
    const flags = ["--no-prompt", "--v8-flags=--expose-gc", ...permissions];
    const config = ["--config", pathOf("tests/stress/deno.json")];
    const deno = [Deno.execPath(), "run", ...flags, ...config];
    const file = pathOf(`tests/stress/programs/${name}.ts`);
    super("sh", ["-c", `${limit}exec "$@"`, "sh", ...deno, file]);
  }

  /** Runs one of its commands. One that hangs fails, by the end of the process. */
  async do(...command: unknown[]) {
    const watchdog = setTimeout(() => this.process.kill("SIGKILL"), 15 * 60_000);
    const line = await this.ask(JSON.stringify(command)).finally(() => clearTimeout(watchdog));
    const { value, error } = JSON.parse(line);
    assert(!error, error);
    return value;
  }

  /** What it holds once its connections are gone, and two looks agree. */
  async atRest() {
    let last: Vitals | undefined, now!: Vitals;
    await eventually(async () => {
      [last, now] = [now, await this.do("vitals")];
      return await this.do("connections") === 0 && now.timers === 0 &&
        now.descriptors === last?.descriptors;
    }, () => `${JSON.stringify(now)} to come to rest`);
    return now;
  }

  /** Waits until it holds no more than it did `before`, and gives the growth of its memory. */
  async returnsTo(before: Vitals, spareBytes: number) {
    let now!: Vitals;
    await eventually(async () => {
      now = await this.do("vitals");
      return now.descriptors <= before.descriptors && now.timers <= before.timers &&
        now.bytes <= before.bytes + spareBytes;
    }, () => `${JSON.stringify(now)} to return to ${JSON.stringify(before)}`);
    assertEquals(now.unhandled, []);
    return now.bytes - before.bytes;
  }
}

/** Like `until`, for what may take a minute on a loaded machine. */
export async function eventually(
  condition: () => Promise<boolean>,
  describe = () => `${condition}`,
) {
  const deadline = performance.now() + 60_000;
  while (!await condition()) {
    assert(performance.now() < deadline, `Gave up waiting for ${describe()}`);
    await sleep(100);
  }
}

/** Every kind of server, with its `ports` by kind and carrier, and a `root` for files. */
export async function startServers({ operations = 0, descriptors = 0, permissions = ["-A"] } = {}) {
  await using stack = new AsyncDisposableStack();
  const { path: root } = stack.use(await tempDir());
  const servers = stack.use(new Program("servers", { descriptors, permissions }));
  const ports: Ports = await servers.do("start", { root, operations });
  const owned = stack.move();
  return { servers, ports, root, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

/** A test that shows as ignored, with the reason, where a process may not have `descriptors`. */
export function stressTest(
  name: string,
  fn: () => Promise<void>,
  { descriptors = 0, needsLinux = false } = {},
) {
  const why = DESCRIPTOR_LIMIT < descriptors
    ? `it needs ${descriptors} descriptors, and ulimit -Hn is ${DESCRIPTOR_LIMIT}`
    : needsLinux && Deno.build.os !== "linux" && "it needs Linux's /proc";
  Deno.test({ name: why ? `${name} (${why})` : name, ignore: Boolean(why), fn });
}

export const inMib = (bytes: number) => `${(bytes / MIB).toFixed(1)} MiB`;

// Each registration is a JSON file of its own, written under another name and then renamed. A crash
// therefore leaves the old file or the new one, and touches no other executor's.

import { encodeUtf8 } from "../protocol/byte_writer.ts";
import { messageOf, RpcError } from "../transport/errors.ts";
import { isWithin } from "../transport/files.ts";
import { ignore } from "../transport/waiting.ts";
import type { ExecutorDirs } from "./paths.ts";

const FORMAT = 1;
const MAX_LOCAL_DIRS = 1024;
const MAX_ID_LENGTH = 256;

/** An executor as it has described itself. */
export interface Announcement extends ExecutorDirs {
  readonly appId: string;
  readonly execId: string;
}

/** `localDirs` are real paths inside the roots. */
export interface Registration extends Announcement {
  /** The directories as the executor has named them. */
  readonly givenDirs: readonly string[];
}

/** The registered executors, in memory and on disk. */
export class Registry {
  readonly #roots: readonly string[];
  readonly #directory: string;
  readonly #executors = new Map<string, Registration>();
  /** The end of the line of changes. */
  #last: Promise<unknown> = Promise.resolve();

  /** `roots` are real paths. A damaged file is reported, and left for someone to look at. */
  constructor(roots: readonly string[], directory: string, onError: (error: unknown) => void) {
    this.#roots = roots;
    this.#directory = directory;
    try {
      Deno.mkdirSync(directory, { recursive: true, mode: 0o700 });
      // Fails now, rather than each registration later, if the directory cannot be written.
      Deno.removeSync(Deno.makeTempFileSync({ dir: directory }));
    } catch (cause) {
      throw new Error(`Cannot keep the state in ${directory}: ${messageOf(cause)}`, { cause });
    }
    for (const { name } of Deno.readDirSync(directory)) {
      const path = `${directory}/${name}`;
      if (/^[\da-f]{64}\.json\.new$/.test(name)) Deno.removeSync(path);
      const executor = /^[\da-f]{64}\.json$/.test(name) && load(path, onError);
      if (!executor) continue;
      if (executor.localDirs.every((dir) => this.#isInside(dir))) {
        this.#executors.set(keyOf(executor), executor);
      } else onError(new Error(`Skipping ${path}: its directories are outside the roots`));
    }
  }

  get size(): number {
    return this.#executors.size;
  }

  get(appId: string, execId: string): Registration {
    const executor = this.#executors.get(keyOf({ appId, execId }));
    if (executor) return executor;
    throw new RpcError(`Executor is not registered (appId=${appId}, execId=${execId})`);
  }

  /** Resolves once it is on disk. If `isExclusive`, no other application may have its directories. */
  register(announced: Announcement, isExclusive: boolean): Promise<void> {
    return this.#inTurn(async () => {
      const { appId, execId, subDirsPerLocalDir, localDirs: givenDirs } = announced;
      if ([appId, execId].some((id) => id.length > MAX_ID_LENGTH || /[/\\]|\.\./.test(id))) {
        throw refusal(`an id may have up to ${MAX_ID_LENGTH} characters, and no "/", "\\" or ".."`);
      }
      if (givenDirs.length === 0 || givenDirs.length > MAX_LOCAL_DIRS || subDirsPerLocalDir < 1) {
        throw refusal(`it needs 1 to ${MAX_LOCAL_DIRS} directories, and at least 1 subdirectory`);
      }
      const localDirs = await Promise.all(givenDirs.map((dir) => this.#resolve(dir)));
      const isRival = (other: Registration) =>
        other.appId !== appId && other.localDirs.some((dir) => localDirs.includes(dir));
      if (isExclusive && this.#executors.values().some(isRival)) {
        throw refusal("another application has one of its directories");
      }
      const executor = { appId, execId, subDirsPerLocalDir, localDirs, givenDirs };
      await this.#save(executor);
      this.#executors.set(keyOf(executor), executor);
    });
  }

  /** Drops the executors whose directories are all gone, as those of a finished application are. */
  prune(): Promise<void> {
    const isGone = (dir: string) =>
      Deno.stat(dir).then(() => false, (error) => error instanceof Deno.errors.NotFound);
    return this.#inTurn(() =>
      Promise.all([...this.#executors].map(async ([key, executor]) => {
        if ((await Promise.all(executor.localDirs.map(isGone))).includes(false)) return;
        this.#executors.delete(key);
        await Deno.remove(await this.#pathOf(executor)).catch(ignore); // Or at the next start.
      })).then(ignore)
    );
  }

  /** Resolves when the changes under way are over. */
  idle(): Promise<unknown> {
    return this.#last;
  }

  #inTurn(change: () => Promise<void>): Promise<void> {
    const turn = this.#last.then(change);
    this.#last = turn.catch(ignore);
    return turn;
  }

  #isInside(path: string): boolean {
    return this.#roots.some((root) => root === path || isWithin(root, path));
  }

  /** One error for every cause, so that a peer learns nothing of what lies outside. */
  async #resolve(dir: string): Promise<string> {
    const real = await Deno.realPath(dir).catch(ignore);
    if (real && this.#isInside(real) && (await Deno.stat(real)).isDirectory) return real;
    throw refusal(`${dir} is not a directory that the service can read within its roots`);
  }

  async #save(executor: Registration): Promise<void> {
    const path = await this.#pathOf(executor);
    await Deno.mkdir(this.#directory, { recursive: true, mode: 0o700 }); // A cleaner may have been.
    await Deno.writeTextFile(`${path}.new`, JSON.stringify({ format: FORMAT, ...executor }));
    await sync(`${path}.new`);
    await Deno.rename(`${path}.new`, path);
    // The parent matters only while the directory is new, and we may not be allowed to read it.
    await Promise.all([sync(this.#directory), sync(`${this.#directory}/..`).catch(ignore)]);
  }

  async #pathOf(executor: Registration): Promise<string> {
    const digest = await crypto.subtle.digest("SHA-256", encodeUtf8(keyOf(executor)));
    return `${this.#directory}/${new Uint8Array(digest).toHex()}.json`;
  }
}

function load(path: string, onError: (error: unknown) => void): Registration | undefined {
  const text = Deno.readTextFileSync(path);
  let format: unknown;
  try {
    const stored = JSON.parse(text);
    format = stored.format;
    const texts = [stored.appId, stored.execId, ...stored.localDirs, ...stored.givenDirs];
    const isWhole = texts.every((it) => typeof it === "string") && stored.subDirsPerLocalDir >= 1;
    if (format === FORMAT && isWhole) return stored;
    throw new Error("a field is missing");
  } catch (cause) {
    if (typeof format === "number" && format !== FORMAT) {
      throw new Error(
        `Cannot read ${path}: its format is ${format}, and this version knows ${FORMAT}`,
      );
    }
    onError(new Error(`Skipping ${path}, which is damaged: ${messageOf(cause)}`, { cause }));
  }
}

async function sync(path: string): Promise<void> {
  using file = await Deno.open(path);
  await file.sync();
}

function keyOf({ appId, execId }: Pick<Announcement, "appId" | "execId">): string {
  return `${appId}/${execId}`;
}

function refusal(why: string): RpcError {
  return new RpcError(`Cannot register the executor: ${why}`, { code: "forbidden" });
}

// Each registration is a JSON file of its own, written under another name and then renamed. A crash
// therefore leaves the old file or the new one, and touches no other executor's.

import { encodeUtf8 } from "../protocol/byte_writer.ts";
import { messageOf, RpcError } from "../transport/errors.ts";
import { isWithin } from "../transport/files.ts";
import { type Awaitable, ignore } from "../transport/waiting.ts";
import type { ExecutorDirs } from "./paths.ts";
import { checkRoot, defaultState } from "./roots.ts";

const FORMAT = 1;
const MAX_LOCAL_DIRS = 1024;
const MAX_ID_LENGTH = 256;
const PRUNE_EVERY_MS = 60_000;

/** An executor as it has described itself. */
interface Announcement extends ExecutorDirs {
  readonly appId: string;
  readonly execId: string;
}

/** `localDirs` are real paths inside the roots. */
export interface Registration extends Announcement {
  /** The directories as the executor has named them. */
  readonly givenDirs: readonly string[];
}

/** What a handler asks of the registry, which may be on another thread. */
export type Request =
  | { readonly type: "register"; readonly executor: Announcement; readonly isExclusive: boolean }
  | { readonly type: "blocksRemoved" };

/** What every handler has to hear. */
export type News =
  | { readonly type: "registered" | "dropped"; readonly executor: Registration }
  | { readonly type: "blocksRemoved" };

/** Whom a registry reports to. */
interface Audience {
  /** Resolves when every handler has heard. */
  tell(news: News): Awaitable<void>;
  onError(error: unknown): void;
}

/** The registered executors, on disk. There is one for all threads, whose handlers keep copies. */
export class Registry implements AsyncDisposable {
  readonly #roots: readonly string[];
  readonly #directory: string;
  readonly #audience: Audience;
  readonly #executors = new Map<string, Registration>();
  #pruning: ReturnType<typeof setInterval> | undefined;
  /** The end of the line of changes. */
  #last: Promise<unknown> = Promise.resolve();

  /** Checks the roots and loads the state. A damaged file is reported, and left for someone to see. */
  static async open(
    { roots, state }: { roots: readonly string[]; state?: string },
    audience: Audience,
  ): Promise<Registry> {
    const real = roots.map(checkRoot);
    const registry = new Registry(real, state ?? defaultState(real), audience);
    await registry.#prune();
    registry.#pruning = setInterval(async () => {
      for (const executor of await registry.#prune()) audience.tell({ type: "dropped", executor });
    }, PRUNE_EVERY_MS);
    return registry;
  }

  private constructor(roots: readonly string[], directory: string, audience: Audience) {
    const { onError } = this.#audience = audience;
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

  get executors(): Registration[] {
    return [...this.#executors.values()];
  }

  /** Resolves once a change is on disk, and every handler has heard of it. */
  async answer(request: Request): Promise<void> {
    await this.#audience.tell(
      request.type === "register"
        ? {
          type: "registered",
          executor: await this.#register(request.executor, request.isExclusive),
        }
        : request,
    );
  }

  /** Resolves when the changes under way are over. */
  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#pruning);
    await this.#last;
  }

  /** If `isExclusive`, no other application may have its directories. */
  #register(announced: Announcement, isExclusive: boolean): Promise<Registration> {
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
      return executor;
    });
  }

  /** Drops the executors whose directories are all gone, as those of a finished application are. */
  #prune(): Promise<Registration[]> {
    const isGone = (dir: string) =>
      Deno.stat(dir).then(() => false, (error) => error instanceof Deno.errors.NotFound);
    return this.#inTurn(async () => {
      const dropped = await Promise.all(this.executors.map(async (executor) => {
        if ((await Promise.all(executor.localDirs.map(isGone))).includes(false)) return [];
        this.#executors.delete(keyOf(executor));
        await Deno.remove(await this.#pathOf(executor)).catch(ignore); // Or at the next start.
        return [executor];
      }));
      return dropped.flat();
    });
  }

  #inTurn<T>(change: () => Promise<T>): Promise<T> {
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
    const isWhole = [stored.localDirs, stored.givenDirs].every(Array.isArray) &&
      texts.every((it) => typeof it === "string") &&
      Number.isInteger(stored.subDirsPerLocalDir) && stored.subDirsPerLocalDir >= 1;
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

export function keyOf({ appId, execId }: Pick<Announcement, "appId" | "execId">): string {
  return `${appId}/${execId}`;
}

function refusal(why: string): RpcError {
  return new RpcError(`Cannot register the executor: ${why}`, { code: "forbidden" });
}

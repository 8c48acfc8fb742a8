// Reads are synchronous. From the page cache that is several times faster than a trip through
// Deno's thread pool, and it lets every connection share one handle and its position.

import type { Bytes } from "../protocol/byte_reader.ts";
import { RpcError } from "../transport/errors.ts";
import { pathOf } from "./paths.ts";
import type { Registration } from "./registry.ts";

/** Refuses a name that could lead out of its directory. */
export function checkFileName(name: string): void {
  if (!/^\w[\w.-]{0,254}$/.test(name)) {
    throw new RpcError(`Unexpected block id format: ${name.slice(0, 255)}`);
  }
}

/** The path of an executor's file, if it exists and no link leads to it. */
export function locate(executor: Registration, name: string): string | undefined {
  checkFileName(name);
  const path = pathOf(executor, name);
  try {
    return Deno.realPathSync(path) === path && Deno.lstatSync(path).isFile ? path : undefined;
  } catch (error) {
    if (error instanceof Deno.errors.NotFound || error instanceof Deno.errors.NotADirectory) {
      return undefined;
    }
    throw unreadable(path, error);
  }
}

/** An open file of an executor's, which closes when its last holder lets go. */
export class BlockFile implements Disposable {
  readonly size: number;
  readonly #inode: number | null;
  readonly #file: Deno.FsFile;
  #holders = 1;
  #position = 0;

  /** Throws an `RpcError` if there is no such file. */
  static open(executor: Registration, name: string): BlockFile {
    const path = locate(executor, name);
    if (path) return new BlockFile(path);
    throw new RpcError(`Failed to open file: ${pathOf(executor, name)}`, { code: "not_found" });
  }

  constructor(readonly path: string) {
    try {
      this.#file = Deno.openSync(path);
    } catch (error) {
      throw unreadable(path, error);
    }
    ({ size: this.size, ino: this.#inode } = this.#file.statSync());
  }

  /** Whether its path still leads to it. */
  get isCurrent(): boolean {
    try {
      return Deno.lstatSync(this.path).ino === this.#inode;
    } catch {
      return false;
    }
  }

  /** Fills `target` with the bytes from `offset` on, or throws. */
  read(target: Bytes, offset: number): Bytes {
    if (offset !== this.#position) {
      this.#position = this.#file.seekSync(offset, Deno.SeekMode.Start);
    }
    for (let filled = 0; filled < target.length;) {
      const count = this.#file.readSync(filled === 0 ? target : target.subarray(filled));
      if (count === null) throw this.corrupt(`it ends before byte ${offset + target.length}`);
      filled += count;
      this.#position += count;
    }
    return target;
  }

  /** Throws if it has been cut below `size` since it was opened. */
  checkSize(size: number): void {
    if (this.#file.statSync().size < size) throw this.corrupt(`it ends before byte ${size}`);
  }

  corrupt(why: string): RpcError {
    return new RpcError(`Cannot serve ${this.path}: ${why}`, { code: "corrupt" });
  }

  hold(): void {
    this.#holders++;
  }

  [Symbol.dispose](): void {
    if (--this.#holders === 0) this.#file.close();
  }
}

function unreadable(path: string, cause: unknown): RpcError {
  return new RpcError(`Failed to open file: ${path}: ${(cause as Error).message.split(":")[0]}`, {
    cause,
  });
}

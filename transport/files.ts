import type { ByteSource } from "./payload.ts";
import { SlabStream } from "./slab_stream.ts";

/**
 * A file as something to upload or serve. It is open from now until the transport has sent it or
 * given up. Deno only.
 */
export async function openFile(path: string | URL): Promise<ByteSource> {
  // Opening a named pipe would block until it had a writer.
  if (!(await Deno.stat(path)).isFile) throw new TypeError(`Cannot send ${path}: not a file`);
  const file = await Deno.open(path);
  const close = () => file[Symbol.dispose]();
  const { size } = file.statSync();
  let remaining = size;
  // A file that grows meanwhile is sent as it was.
  const read = (into: Uint8Array) => {
    const count = remaining > 0 ? file.readSync(into.subarray(0, remaining)) : null;
    remaining -= count ?? 0;
    return count;
  };
  return { size, close, stream: () => new SlabStream({ read, cancel: close }, size) };
}

/**
 * Opens `root/path` if, with links resolved, that is a file inside `root`, itself a real path.
 * All else is `undefined` alike, so that a peer learns nothing of what lies outside.
 */
export async function openFileWithin(root: string, path: string): Promise<ByteSource | undefined> {
  if (path.split(/[/\\]/).includes("..")) return undefined;
  const real = await Deno.realPath(`${root}/${path}`).catch(() => undefined);
  if (real === undefined || !isWithin(root, real)) return undefined;
  return (await Deno.stat(real)).isFile ? openFile(real) : undefined;
}

/** Both paths must be real ones. */
export function isWithin(root: string, path: string): boolean {
  const separator = Deno.build.os === "windows" ? "\\" : "/";
  return path.startsWith(root.endsWith(separator) ? root : root + separator);
}

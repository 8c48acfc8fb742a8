import type { Bytes } from "../protocol/byte_reader.ts";
import type { ByteSource, Payload } from "./payload.ts";
import { RecyclingStream } from "./recycling_stream.ts";
import { ignore } from "./waiting.ts";

const CHUNK_BYTES = 2 * 1024 * 1024;
const WHOLE_FILE_BYTES = 256 * 1024;

/** Buffers of files that have been sent, for the next ones. A new one costs as much as a read. */
const spare: ArrayBuffer[] = [];
const MAX_SPARE = 3;

/**
 * A file as something to upload or serve. It is open from now until the transport has sent it or
 * given up. Deno only.
 */
export async function openFile(path: string | URL): Promise<ByteSource> {
  // Opening a named pipe would block until it had a writer.
  if (!(await Deno.stat(path)).isFile) throw new TypeError(`Cannot send ${path}: not a file`);
  return await open(path);
}

async function open(path: string | URL): Promise<ByteSource> {
  const file = await Deno.open(path);
  const close = () => file[Symbol.dispose]();
  const { size } = file.statSync();
  return { size, close, stream: () => readAhead(file, size) };
}

/** Reads the next chunk while this one is being sent. A file that grows is sent as it was. */
function readAhead(file: Deno.FsFile, size: number): ReadableStream<Bytes> {
  let remaining = size;
  const read = async () => {
    if (remaining === 0) return undefined;
    const wanted = Math.min(remaining, CHUNK_BYTES);
    const buffer = wanted > CHUNK_BYTES / 4
      ? spare.pop() ?? new ArrayBuffer(CHUNK_BYTES)
      : new ArrayBuffer(wanted);
    const count = await file.read(new Uint8Array(buffer, 0, wanted));
    remaining -= count ?? 0;
    return count === null ? undefined : new Uint8Array(buffer, 0, count);
  };
  let next: Promise<Bytes | undefined> | undefined;
  let latest: Bytes | undefined;
  return new RecyclingStream({
    async pull(output) {
      const chunk = await (next ?? read());
      if (!chunk) return output.close();
      (next = read()).catch(ignore); // The next pull gets the error, if there is a next pull.
      output.enqueue(latest = chunk);
    },
  }, () => keep(latest!.buffer));
}

function keep(buffer: ArrayBuffer): void {
  if (buffer.byteLength === CHUNK_BYTES && spare.length < MAX_SPARE) spare.push(buffer);
}

/** The file `root/path`, if that is one and is inside `root`. */
export async function openFileWithin(root: string, path: string): Promise<Payload | undefined> {
  if (path.split(/[/\\]/).includes("..")) return undefined;
  const found = await findWithin([root], `${root}/${path}`);
  if (!found) return undefined;
  // Each step is a trip through Deno's thread pool, which costs more than a small file does.
  return await (found.size <= WHOLE_FILE_BYTES ? Deno.readFile(found.path) : open(found.path));
}

/**
 * The real path and size of `path` if, with links resolved, that is a file inside one of `roots`,
 * which are real paths. All else is `undefined` alike, so that a peer learns nothing of what lies
 * outside.
 */
export async function findWithin(
  roots: readonly string[],
  path: string,
): Promise<{ path: string; size: number } | undefined> {
  const [real, info] = await Promise.all([Deno.realPath(path), Deno.stat(path)]).catch(() => []);
  const isInside = info?.isFile && roots.some((root) => isWithin(root, real!));
  return isInside ? { path: real!, size: info.size } : undefined;
}

export function isWithin(root: string, path: string): boolean {
  const separator = Deno.build.os === "windows" ? "\\" : "/";
  return path.startsWith(root.endsWith(separator) ? root : root + separator);
}

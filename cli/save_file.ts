import { ignore, within } from "../transport/waiting.ts";

/** Writes beside `path` and renames, so that a failed download never replaces a good file. */
export async function saveFile(
  path: string,
  bytes: ReadableStream<Uint8Array>,
  signal?: AbortSignal,
): Promise<void> {
  const existing = await Deno.stat(path).catch(() => undefined);
  // A device or a pipe must be written to, not replaced.
  if (existing && !existing.isFile) {
    return await within("Saving", { signal }, () => Deno.writeFile(path, bytes));
  }

  const target = existing ? await Deno.realPath(path) : path;
  const name = `.flintwire-${crypto.randomUUID()}.part`;
  const partial = target.replace(/[^/\\]*$/, name);
  try {
    await Deno.writeFile(partial, bytes, { createNew: true, mode: existing?.mode ?? undefined });
    if (existing?.mode) await Deno.chmod(partial, existing.mode); // The umask has cut it.
    await Deno.rename(partial, target);
  } catch (cause) {
    await Deno.remove(partial).catch(ignore);
    const reason = (cause as Error).message.replaceAll(partial, () => path);
    throw new Error(`Cannot save ${path}: ${reason}`, { cause });
  }
}

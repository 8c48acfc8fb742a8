import {
  BlockTransferService,
  type ConfigSource,
  ShuffleService,
  type WantedBlock,
} from "../../mod.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { type ExecutorDirs, pathOf } from "../../shuffle/paths.ts";
import { tempDir, test } from "../helpers.ts";

export const testService = (name: string, fn: () => Promise<void>) =>
  test(name, fn, ["net", "read", "write"]);

/** Writes under another name and renames, as Spark does. */
export async function writeBlockFile(dirs: ExecutorDirs, name: string, content: Uint8Array) {
  const path = pathOf(dirs, name);
  await Deno.mkdir(path.replace(/\/[^/]+$/, ""), { recursive: true });
  await Deno.writeFile(`${path}.tmp`, content);
  await Deno.rename(`${path}.tmp`, path);
  return path;
}

export function longs(values: number[]) {
  const view = new DataView(new ArrayBuffer(values.length * 8));
  values.forEach((value, i) => view.setBigInt64(i * 8, BigInt(value)));
  return new Uint8Array(view.buffer);
}

export async function writeMapOutput(dirs: ExecutorDirs, mapId: number, partitions: Uint8Array[]) {
  let offset = 0;
  const offsets = [0, ...partitions.map(({ length }) => offset += length)];
  return {
    index: await writeBlockFile(dirs, `shuffle_0_${mapId}_0.index`, longs(offsets)),
    data: await writeBlockFile(dirs, `shuffle_0_${mapId}_0.data`, concat(partitions)),
  };
}

export async function collect(blocks: ReturnType<BlockTransferService["fetchBlocks"]>) {
  const all: [string, Uint8Array][] = [];
  for await (const block of blocks) all.push([block.id, await block.bytes()]);
  return all;
}

/** A service over `outside/root`, with executor 1 of `app` registered. */
export async function running(conf: ConfigSource = {}) {
  await using stack = new AsyncDisposableStack();
  const { path: outside } = stack.use(await tempDir());
  const root = `${outside}/root`;
  const dirs = { localDirs: [`${root}/a`, `${root}/b`], subDirsPerLocalDir: 4 };
  for (const dir of dirs.localDirs) await Deno.mkdir(dir, { recursive: true });
  const errors: unknown[] = [];
  const options = {
    hostname: "127.0.0.1",
    port: 0,
    roots: [root],
    conf,
    onError: (error: unknown) => errors.push(error),
  };
  const service = stack.use(await ShuffleService.start(options));
  const client = stack.use(new BlockTransferService({ appId: "app", conf }));
  await client.registerExecutor(service, "1", dirs);
  const fetch = async (...blocks: WantedBlock[]) =>
    (await collect(client.fetchBlocks(service, "1", blocks))).map(([, bytes]) => bytes);
  const owned = stack.move();
  return {
    outside,
    root,
    dirs,
    errors,
    options,
    service,
    client,
    fetch,
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

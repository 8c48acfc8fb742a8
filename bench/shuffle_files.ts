// The map output that the shuffle benchmark fetches.

import { pathOf } from "../shuffle/paths.ts";
import { check } from "../tests/process.ts";

export const SHUFFLES = {
  "1k": { maps: 200, reducers: 64, blockBytes: 1024 },
  "4k": { maps: 200, reducers: 64, blockBytes: 4096 },
  "32k": { maps: 200, reducers: 16, blockBytes: 32768 },
  "odd": { maps: 200, reducers: 4, blockBytes: 150001 },
  "1m": { maps: 200, reducers: 4, blockBytes: 1048576 },
  "many": { maps: 10_000, reducers: 4, blockBytes: 4096 },
} as const;

export type ShuffleName = keyof typeof SHUFFLES;

/** Each shuffle is number 0 of an executor that bears its name. */
export function executorOf(root: string, name: ShuffleName) {
  return { execId: name, localDirs: [`${root}/${name}`], subDirsPerLocalDir: 64 };
}

/** Writes a shuffle's files under `root`, unless an earlier call has. */
export async function writeShuffle(root: string, name: ShuffleName): Promise<void> {
  const marker = `${root}/${name}/complete`;
  if (await Deno.stat(marker).catch(() => undefined)) return;
  const { maps, reducers, blockBytes } = SHUFFLES[name];
  const data = new Uint8Array(reducers * blockBytes).map(() => Math.random() * 256);
  const index = new DataView(new ArrayBuffer(8 * (reducers + 1)));
  for (let i = 0; i <= reducers; i++) index.setBigInt64(8 * i, BigInt(i * blockBytes));
  const contents = Object.entries({ data, index: new Uint8Array(index.buffer) });
  for (let map = 0; map < maps; map++) {
    for (const [extension, bytes] of contents) {
      const path = pathOf(executorOf(root, name), `shuffle_0_${map}_0.${extension}`);
      Deno.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true });
      Deno.writeFileSync(path, bytes);
    }
  }
  await Deno.writeTextFile(marker, "");
  // Write-back would disturb a measurement, and dirty pages cannot be evicted.
  await check("sync", ["--file-system", marker]);
}

const EVICT = `
import glob, os
for path in glob.glob("*/shuffle_*"):
    with open(path) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
`;

/** Drops one shuffle's files, and nothing else, from the page cache. */
export async function evictShuffle(root: string, name: ShuffleName): Promise<void> {
  await check("python3", ["-c", EVICT], { cwd: `${root}/${name}` });
}

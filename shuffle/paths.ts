/** Where an executor keeps its files. */
export interface ExecutorDirs {
  /** The `blockmgr-*` directories. */
  readonly localDirs: readonly string[];
  /** `spark.diskStore.subDirectories`, which is 64 unless it is set. */
  readonly subDirsPerLocalDir: number;
}

/** Spark spreads files over the directories by the Java hash of their names. */
export function pathOf({ localDirs, subDirsPerLocalDir }: ExecutorDirs, fileName: string): string {
  let hash = 0;
  for (let i = 0; i < fileName.length; i++) hash = Math.imul(hash, 31) + fileName.charCodeAt(i) | 0;
  hash = Math.abs(hash) % 2 ** 31;
  const sub = Math.floor(hash / localDirs.length) % subDirsPerLocalDir;
  const directory = `${localDirs[hash % localDirs.length]}/${sub.toString(16).padStart(2, "0")}`;
  return `${directory}/${fileName}`.replace(/\/{2,}/g, "/");
}

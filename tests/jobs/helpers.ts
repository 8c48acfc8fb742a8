import { RemoteDriver, type RemoteDriverOptions, SparkClient } from "../../mod.ts";
import type * as Fixtures from "./fixtures.ts";

export type Jobs = typeof Fixtures;
export const FIXTURES = new URL("./fixtures.ts", import.meta.url);

export const exists = (path: string) => Deno.stat(path).then(() => true, () => false);

/** Whether a process runs. One that has died unreaped does not. */
export async function isAlive(pid: number) {
  const args = ["-o", "stat=", "-p", `${pid}`];
  const { stdout } = await new Deno.Command("ps", { args }).output();
  return /^\s*[^Z\s]/.test(new TextDecoder().decode(stdout));
}

/** A driver in this process, and a client of it. */
export async function attached(options: Partial<RemoteDriverOptions> & { secret?: string } = {}) {
  const errors: unknown[] = [];
  const onError = (error: unknown) => errors.push(error);
  const driver = await RemoteDriver.create({ jobs: FIXTURES, executors: 2, onError, ...options });
  const connect = () => SparkClient.connect<Jobs>(driver, { onError, ...options });
  const spark = await connect();
  const dispose = () => spark.close().then(() => driver.close());
  return { driver, spark, connect, errors, [Symbol.asyncDispose]: dispose };
}

// What a driver and its executors say to each other. They are always the same build of Flintwire,
// so this may change freely.

import { classesOf, under } from "../../protocol/job/classes.ts";
import { Kryo } from "../../protocol/job/kryo.ts";

/** The modules and files that an executor is to know. */
export interface Resources {
  /** By URL, with a digest of what the first executor loaded, if it could be read. */
  readonly modules: ReadonlyMap<string, string | undefined>;
  readonly files: ReadonlyMap<string, string>;
}

/** A job, or with a partition one of its tasks. */
export interface Unit {
  readonly jobId: string;
  readonly name: string;
  readonly input: Uint8Array;
  /** -1 for the job itself. */
  readonly partition: number;
  readonly identity?: Uint8Array | null;
}

/** How a unit ended: with an output or with an error. */
export interface UnitResult {
  readonly output?: Uint8Array | null;
  readonly error?: string | null;
  /** Encoded entries of `Counters`, if there are any. */
  readonly counters?: Uint8Array | null;
  readonly decodeMs?: number;
  readonly runMs?: number;
  readonly encodeMs?: number;
}

export function executorKryo(): Kryo {
  return new Kryo({
    ...classesOf("hive3"),
    ...under("x.", {
      // To the executor, with CancelJob.
      Load: { resources: "[B" },
      Unit: { jobId: "String", name: "String", input: "[B", partition: "int", identity: "[B" },
      // To the driver, with Error.
      UnitResult: {
        output: "[B",
        error: "String",
        counters: "[B",
        decodeMs: "double",
        runMs: "double",
        encodeMs: "double",
      },
      OpenStage: { jobId: "String", name: "String", numTasks: "int" },
      Task: { jobId: "String", stageId: "int", partition: "int", input: "[B" },
    }),
  });
}

/** Tells the versions of a local module apart, so that no job runs on a mix of them. */
export async function digestOf(url: string): Promise<string | undefined> {
  const text = url.startsWith("file:") && await Deno.readFile(new URL(url)).catch(() => undefined);
  return text ? new Uint8Array(await crypto.subtle.digest("SHA-256", text)).toHex() : undefined;
}

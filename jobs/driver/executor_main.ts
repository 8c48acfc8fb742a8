/**
 * The entry point of an executor process, which runs one job's code at a time. A driver starts it.
 *
 * @module
 */

import { decodeValue } from "../../protocol/value/decode.ts";
import { encodeValue } from "../../protocol/value/encode.ts";
import { RpcError } from "../../transport/errors.ts";
import { decodeFailure } from "../../transport/failures.ts";
import { ignore } from "../../transport/waiting.ts";
import { Counters } from "../counters.ts";
import { describeJobError, JobError, toJobError } from "../job_error.ts";
import type { JobRpc } from "../job_rpc.ts";
import type { JobContext, TaskContext } from "../job_types.ts";
import { readGreeting } from "../launch/deno_child.ts";
import {
  digestOf,
  executorKryo,
  type Resources,
  type Unit,
  type UnitResult,
} from "./executor_protocol.ts";

type Work = (input: unknown, context: JobContext | TaskContext) => unknown;

/** A job's busy loop would keep this thread from noticing that the driver is gone. */
const WATCHDOG = `
  while (await Deno.stdin.read(new Uint8Array(1)) !== null);
  try { Deno.kill(-Deno.pid, "SIGKILL"); } catch { Deno.kill(Deno.pid, "SIGKILL"); }`;

class ExecutorRuntime {
  readonly #parallelism: number;
  readonly #running = new Set<AbortController>();
  readonly #loaded = new Set<string>();
  #exports = new Map<string, Work>();
  #files: Resources["files"] = new Map();

  constructor(parallelism: number) {
    this.#parallelism = parallelism;
  }

  /** Gives the names of the jobs. */
  async load({ modules, files }: Resources): Promise<string[]> {
    const exports = new Map<string, Work>();
    for (const [url, digest] of modules) {
      const module = await import(url).catch((cause) => {
        throw decodeFailure(`Cannot load ${url}: ${describeJobError(cause)}`);
      });
      if (digest && !this.#loaded.has(url) && digest !== await digestOf(url)) {
        throw new RpcError(`${url} has changed since the driver loaded it; restart the driver`);
      }
      this.#loaded.add(url);
      for (const [name, value] of Object.entries(module)) {
        if (typeof value !== "function") continue;
        if ((exports.get(name) ?? value) !== value) {
          throw new RpcError(`Cannot load ${url}: there is already a job named ${name}`);
        }
        exports.set(name, value as Work);
      }
    }
    this.#exports = exports;
    this.#files = files;
    return [...exports.keys()];
  }

  async run(unit: Unit, rpc: JobRpc): Promise<UnitResult> {
    const controller = new AbortController();
    const context = this.#contextFor(unit, controller.signal, rpc);
    const counted = () => context.counters.size > 0 ? encodeValue([...context.counters]) : null;
    this.#running.add(controller);
    try {
      const start = performance.now();
      const input = decodeValue(unit.input);
      const decoded = performance.now();
      const value = await this.#exports.get(unit.name)!(input, context);
      const ran = performance.now();
      const output = encodeValue(value, "result");
      const times = { decodeMs: decoded - start, runMs: ran - decoded };
      const result = { output, counters: counted(), ...times, encodeMs: performance.now() - ran };
      rpc.sizeOf({ $: "UnitResult", ...result });
      return result;
    } catch (error) {
      return { error: describeJobError(ownCode(error)), counters: counted() };
    } finally {
      this.#running.delete(controller);
    }
  }

  cancel(): void {
    for (const controller of this.#running) controller.abort();
  }

  #contextFor(
    { jobId, partition, identity }: Unit,
    signal: AbortSignal,
    rpc: JobRpc,
  ): JobContext | TaskContext {
    const file = (name: string) => {
      const path = this.#files.get(name);
      if (path === undefined) throw new Error(`No file named ${name} has been added`);
      return path;
    };
    const shared = {
      jobId,
      signal,
      counters: new Counters(),
      file,
      identity: identity ? decodeValue(identity) : undefined,
    };
    if (partition >= 0) return { ...shared, partition };
    const map: JobContext["map"] = (name, partitions) => {
      const results = runTasks(rpc, jobId, `${name}`, partitions, signal);
      results.catch(ignore); // A job that ends without its tasks has them cancelled.
      return results;
    };
    return { ...shared, parallelism: this.#parallelism, map };
  }
}

/** The driver's `timeout` promises that a job has not run, so a job may not claim it. */
function ownCode(error: unknown): unknown {
  if (!(error instanceof RpcError || error instanceof JobError)) return error;
  const isReserved = error.code === "timeout" || error.code === "cancelled";
  return isReserved ? Object.assign(error, { code: `job_${error.code}` }) : error;
}

async function runTasks(
  rpc: JobRpc,
  jobId: string,
  name: string,
  partitions: Iterable<unknown>,
  signal: AbortSignal,
): Promise<unknown[]> {
  const inputs = Array.from(partitions, (input, i) => encodeValue(input, `partitions[${i}]`));
  for (const input of inputs) rpc.sizeOf(input);
  try {
    const stage = { $: "OpenStage", jobId, name, numTasks: inputs.length };
    const stageId = await rpc.call<number>(stage, { signal });
    return await Promise.all(
      inputs.map((input, partition) =>
        rpc.call<Uint8Array>({ $: "Task", jobId, stageId, partition, input }, { signal })
          .then(decodeValue)
      ),
    );
  } catch (error) {
    throw error instanceof RpcError ? toJobError(error) : error;
  }
}

if (import.meta.main) {
  const { setup, callBack } = await readGreeting<{ parallelism: number }>();
  new Worker(`data:text/javascript,${encodeURIComponent(WATCHDOG)}`, { type: "module" });
  const runtime = new ExecutorRuntime(setup.parallelism);
  const rpc = await callBack({
    kryo: executorKryo(),
    dispatcher: {
      Load: ({ resources }) => runtime.load(decodeValue(resources) as Resources).then(encodeValue),
      Unit: async (unit, rpc) => ({ $: "UnitResult", ...await runtime.run(unit, rpc) }),
      CancelJob: () => runtime.cancel(),
    },
  });
  // The process may be in any state after an uncaught error, so it says why and is replaced.
  const crash = (event: Event, error: unknown) => {
    event.preventDefault();
    rpc.notify({ $: "Error", cause: describeJobError(error) }, { isUrgent: true });
  };
  addEventListener("error", (event) => crash(event, event.error));
  addEventListener("unhandledrejection", (event) => crash(event, event.reason));
}

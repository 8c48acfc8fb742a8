import type { JobConf } from "../../conf/job_conf.ts";
import type { Kryo } from "../../protocol/job/kryo.ts";
import { decodeValue } from "../../protocol/value/decode.ts";
import { encodeValue } from "../../protocol/value/encode.ts";
import { ConnectionError, RpcError } from "../../transport/errors.ts";
import { ignore, within } from "../../transport/waiting.ts";
import { describeJobError, JobError, toJobError } from "../job_error.ts";
import type { JobDispatcher, JobRpc } from "../job_rpc.ts";
import type { Launched } from "../launch/call_back.ts";
import { launchChild } from "../launch/deno_child.ts";
import type { Resources, Unit, UnitResult } from "./executor_protocol.ts";

/** How to start executors. */
export interface ExecutorSpec {
  readonly conf: JobConf;
  readonly kryo: Kryo;
  readonly flags: readonly string[];
  /** Takes their requests for tasks. */
  readonly dispatcher: JobDispatcher;
}

/** How long a process whose connection has dropped gets to show its own exit status. */
const EXIT_STATUS_MS = 1000;

/** The driver's side of one executor process. It can be given work while it is still starting. */
export class Executor {
  /** Resolves when the process is gone. */
  readonly gone: Promise<void>;
  /** How many units it has been given and has not finished. */
  units = 0;

  readonly #launch: Promise<{ rpc: JobRpc; process: Launched }>;
  readonly #killed = new AbortController();
  #rpc: JobRpc | undefined;
  #loaded: { resources: Resources; names: Promise<string[]> } | undefined;
  #crash: JobError | undefined;

  constructor({ conf, kryo, flags, dispatcher }: ExecutorSpec) {
    const crash = ({ cause }: { cause: string }) => {
      this.#crash ??= toJobError(cause);
      this.kill();
    };
    this.#launch = launchChild(
      { role: "executor", flags, setup: { parallelism: conf.executors } },
      { conf, kryo, dispatcher: { ...dispatcher, Error: crash }, signal: this.#killed.signal },
    );
    this.gone = this.#launch.then(async ({ rpc, process }) => {
      this.#rpc = rpc;
      await process.exited;
      rpc.destroy();
    }, () => this.#killed.abort());
  }

  get isUsable(): boolean {
    return !this.#killed.signal.aborted && this.#rpc?.isActive !== false;
  }

  /** Brings it up to date, and gives the names of the jobs. Rejects with a `JobError`. */
  load(resources: Resources): Promise<string[]> {
    if (this.#loaded?.resources !== resources) {
      const names = this.#launch
        .then(({ rpc }) => rpc.call<Uint8Array>({ $: "Load", resources: encodeValue(resources) }))
        .then((names) => decodeValue(names) as string[], (error) => this.#lost(error));
      this.#loaded = { resources, names };
    }
    return this.#loaded.names;
  }

  /** Never rejects. `begin` is asked at the last moment, and false leaves the unit unrun. */
  async run(unit: Unit, resources: Resources, begin: () => boolean): Promise<UnitResult> {
    try {
      await this.load(resources);
      if (!begin()) return { error: "The job is over" };
      return await this.#rpc!.call<UnitResult>({ $: "Unit", ...unit }).catch((e) => this.#lost(e));
    } catch (error) {
      return { error: describeJobError(error) };
    }
  }

  /** Aborts the signals of its units. */
  cancel(): void {
    this.#rpc?.notify({ $: "CancelJob" }, { isUrgent: true });
  }

  kill(): Promise<void> {
    this.#killed.abort();
    this.#launch.then(({ process }) => process.kill(), ignore);
    return this.gone;
  }

  /** Ends the process, and throws the best account of what went wrong. */
  async #lost(error: unknown): Promise<never> {
    const { process } = await this.#launch.catch(() => ({ process: undefined }));
    const how = process && error instanceof ConnectionError &&
      await within("", { timeoutMs: EXIT_STATUS_MS }, () => process.exited).catch(ignore);
    this.kill();
    if (this.#crash) throw this.#crash;
    if (error instanceof RpcError) throw toJobError(error);
    const hint = /SIG(TRAP|ABRT|KILL)/.test(how || "") ? ", perhaps for lack of memory" : "";
    throw new JobError((how || (error as Error).message) + hint, { code: "executor_lost" });
  }
}

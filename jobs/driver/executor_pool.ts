import type { JobConf } from "../../conf/job_conf.ts";
import { RpcError } from "../../transport/errors.ts";
import { ignore } from "../../transport/waiting.ts";
import type { JobDispatcher } from "../job_rpc.ts";
import { Executor, type ExecutorSpec } from "./executor.ts";
import { digestOf, executorKryo, type Resources } from "./executor_protocol.ts";

/** Executor processes, started when first needed, and what they are all to have loaded. */
export class ExecutorPool {
  /** Replaced, never changed, so that an executor can tell whether it is up to date. */
  resources: Resources = { modules: new Map(), files: new Map() };

  readonly #spec: ExecutorSpec;
  readonly #alive = new Set<Executor>();
  readonly #idle: Executor[] = [];
  #taken = 0;
  #names: ReadonlySet<string> = new Set();
  #loading: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(conf: JobConf, flags: readonly string[], dispatcher: JobDispatcher) {
    this.#spec = { conf, flags, dispatcher, kryo: executorKryo() };
  }

  get hasFree(): boolean {
    return this.#taken < this.#spec.conf.executors && !this.#isClosed;
  }

  /** There must be a free one. */
  take(): Executor {
    this.#taken++;
    for (let executor; (executor = this.#idle.pop());) {
      if (executor.isUsable) return executor;
      executor.kill();
    }
    return this.#spawn();
  }

  release(executor: Executor): void {
    this.#taken--;
    if (this.#isClosed) executor.kill();
    else this.#idle.push(executor);
  }

  checkName(name: string): void {
    if (this.#names.has(name)) return;
    const message = `There is no job named ${JSON.stringify(name?.slice(0, 200))}`;
    throw new RpcError(message, { code: "not_found" });
  }

  /** Tries the module in a fresh process first, so that a broken one harms no job. */
  addModule(url: string): Promise<void> {
    const added = this.#loading.then(async () => {
      if (this.resources.modules.has(url)) return;
      const modules = new Map(this.resources.modules).set(url, await digestOf(url));
      if (this.#isClosed) return;
      const trial = { ...this.resources, modules };
      const executor = this.#spawn();
      this.#names = new Set(await executor.load(trial));
      this.resources = trial.files === this.resources.files
        ? trial
        : { ...this.resources, modules };
      if (this.#taken + this.#idle.length < this.#spec.conf.executors) this.#idle.push(executor);
      else await executor.kill();
    });
    this.#loading = added.catch(ignore);
    return added;
  }

  addFile(name: string, path: string): void {
    const { modules, files } = this.resources;
    if ((files.get(name) ?? path) !== path) {
      throw new RpcError(`Another file named ${name} has already been added`);
    }
    this.resources = { modules, files: new Map(files).set(name, path) };
  }

  /** Kills each executor once it is released, which the scheduler sees to within the grace time. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const all = [...this.#alive];
    await Promise.all(all.map((executor) => executor.units > 0 ? executor.gone : executor.kill()));
  }

  #spawn(): Executor {
    const executor = new Executor(this.#spec);
    this.#alive.add(executor);
    executor.gone.then(() => this.#alive.delete(executor));
    return executor;
  }
}

import { JobConf } from "../../conf/job_conf.ts";
import type { KryoObject, KryoValue } from "../../protocol/job/kryo.ts";
import { checkJobMessageSize } from "../../protocol/job/streams.ts";
import { encodeValue } from "../../protocol/value/encode.ts";
import { RpcError } from "../../transport/errors.ts";
import { decodeFailure } from "../../transport/failures.ts";
import { pathOf, toUrl } from "../../transport/file_urls.ts";
import { findWithin } from "../../transport/files.ts";
import { ignore } from "../../transport/waiting.ts";
import { toSparkCounters } from "../counters.ts";
import { describeJobError, JobError } from "../job_error.ts";
import { cancelledError } from "../job_handle.ts";
import { type JobDispatcher, type JobRpc, weigh } from "../job_rpc.ts";
import { toFlags } from "../launch/permissions.ts";
import type { DriverJob, Outcome } from "./driver_job.ts";
import type { DriverPlan } from "./driver_options.ts";
import { JobStore } from "./job_store.ts";
import { Scheduler } from "./scheduler.ts";

interface ModuleJob extends KryoObject {
  readonly id: string;
  readonly name: string;
  readonly input: Uint8Array;
  readonly isHeld: boolean;
  readonly queueTimeoutMs: number;
}

/** The identity of a client that `authenticate` has let in, and that may only run jobs. */
export class User {
  constructor(readonly identity: unknown) {}
}

/** Serves the requests of a driver's clients, however they are connected. */
export class DriverProtocol {
  readonly conf: JobConf;
  /** Resolves when the job module has loaded. */
  readonly ready: Promise<void>;
  /** Resolves when a client has sent `EndSession`. */
  readonly endRequested: Promise<void>;
  readonly dispatcher: JobDispatcher;

  readonly #allowPaths: readonly string[];
  readonly #scheduler: Scheduler;
  readonly #store: JobStore;
  /** For each client, how to start the jobs that wait for its `ReleaseJob`. */
  readonly #held = new WeakMap<JobRpc, Map<string, () => void>>();
  #isClosed = false;

  constructor(plan: DriverPlan) {
    const end = Promise.withResolvers<void>();
    this.conf = new JobConf(plan.settings);
    this.endRequested = end.promise;
    this.#allowPaths = plan.allowPaths;
    this.#store = new JobStore(this.conf);
    this.#scheduler = new Scheduler(this.conf, [...plan.flags, ...toFlags(plan.permissions)]);
    this.ready = this.#scheduler.pool.addModule(plan.jobs);
    this.ready.catch(ignore);
    this.dispatcher = {
      JobRequest: ({ id, job }, client) => this.#submit(id, job, client),
      SyncJobRequest: ({ job }, client) => this.#runSync(job, client),
      ReleaseJob: ({ id }, client) => this.#unhold(id, client)?.(),
      AttachJob: ({ id }, client) => this.#attach(id, client),
      CancelJob: ({ id }, client) => {
        const job = this.#store.get(id);
        if (this.#unhold(id, client)) job?.unsubscribe(client); // It has forgotten the job.
        job?.end(failure(cancelledError()));
      },
      EndSession: (_, client) => {
        checkOwner(client);
        end.resolve();
      },
    };
  }

  /** Fails the unfinished jobs, and resolves when no executor is left. */
  close(): Promise<void> {
    this.#isClosed = true;
    this.#store.close(failure(stopped()));
    return this.#scheduler.pool.close();
  }

  #submit(id: string, request: KryoObject, client: JobRpc): void {
    const job: DriverJob = this.#add(
      id,
      request,
      client,
      (outcome) => this.#announce(job, outcome),
    );
    job.subscribe(client);
    // Its events must follow the acknowledgement, which is sent when this returns.
    if (!request.isHeld) return queueMicrotask(() => this.#start(job, request));
    this.#heldFor(client).set(id, () => this.#start(job, request));
  }

  #runSync(request: KryoObject, client: JobRpc): Promise<KryoValue> {
    const { promise, resolve, reject } = Promise.withResolvers<KryoValue>();
    const id = request?.id as string ?? crypto.randomUUID();
    const job = this.#add(id, request, client, (outcome) => {
      if ("error" in outcome) reject(decodeFailure(outcome.error));
      else resolve(outcome.result);
    });
    job.isSync = true;
    this.#start(job, request);
    return promise;
  }

  #attach(id: string, client: JobRpc): void {
    const job = this.#store.get(id);
    if (job && !job.isSync) return queueMicrotask(() => job.subscribe(client));
    throw new RpcError("The driver knows no job by that id, or no longer", { code: "not_found" });
  }

  #add(
    id: string,
    request: KryoObject,
    client: JobRpc,
    onOver: (outcome: Outcome) => number | void,
  ): DriverJob {
    if (this.#isClosed) throw decodeFailure(describeJobError(stopped()));
    if (request?.$ === "ModuleJob") this.#scheduler.pool.checkName(request.name as string);
    else if (!request?.$?.endsWith("Job")) throw new RpcError("That is not a job");
    else if (request.$.startsWith("Add")) checkOwner(client);
    const user = client.identity instanceof User
      ? encodeValue(client.identity.identity, "identity")
      : null;
    return Object.assign(this.#store.add(id, weigh(request), onOver), { identity: user });
  }

  #start(job: DriverJob, request: KryoObject): void {
    if (job.isOver) return;
    if (request.$ === "ModuleJob") {
      const { name, input, queueTimeoutMs } = request as ModuleJob;
      return this.#scheduler.submit(job, name, input ?? new Uint8Array(0), queueTimeoutMs);
    }
    job.emit({ $: "JobStarted", id: job.id });
    this.#runStock(request).then((result) => job.end({ result }), (e) => job.end(failure(e)));
  }

  async #runStock({ $, path }: KryoObject): Promise<KryoValue> {
    await this.ready;
    const { pool } = this.#scheduler;
    switch ($) {
      case "GetExecutorCountJob":
      case "GetDefaultParallelismJob":
        return this.conf.executors;
      case "AddJarJob":
        await pool.addModule(toUrl(await this.#allowed(`${path}`)).href);
        return null;
      case "AddFileJob":
        pool.addFile(pathOf(toUrl(`${path}`)).split("/").at(-1)!, await this.#allowed(`${path}`));
        return null;
      default:
        throw new JobError(`This driver does not run a ${$}`, { code: "unsupported" });
    }
  }

  /** The real path of a file in an allowed folder. */
  async #allowed(location: string): Promise<string> {
    const url = toUrl(location);
    const isLocal = url.protocol === "file:" && url.host === "";
    const found = isLocal && await findWithin(this.#allowPaths, pathOf(url));
    if (found) return found.path;
    const message = `Cannot add ${location}: it is not a file in a folder that the driver allows`;
    throw new JobError(message, { code: "not_found" });
  }

  /** Sends the last event, and gives its size. */
  #announce(job: DriverJob, outcome: Outcome): number {
    const bare = { $: "JobResult", id: job.id };
    let event: KryoObject = { ...bare, ...outcome, sparkCounters: toSparkCounters(job.counters) };
    try {
      checkJobMessageSize(weigh(event), this.conf.maxMessageBytes);
    } catch (error) {
      event = { ...bare, error: `${error}` };
    }
    job.emit(event);
    return weigh(event);
  }

  /** A job that its client never released must not run, so it ends when the client leaves. */
  #heldFor(client: JobRpc): Map<string, () => void> {
    let held = this.#held.get(client);
    if (held) return held;
    this.#held.set(client, held = new Map());
    client.closed.then(() => {
      for (const id of held.keys()) this.#store.get(id)?.end(failure(cancelledError()));
    });
    return held;
  }

  #unhold(id: string, client: JobRpc): (() => void) | undefined {
    const held = this.#held.get(client);
    const start = held?.get(id);
    held?.delete(id);
    return start;
  }
}

function checkOwner({ identity }: JobRpc): void {
  if (!(identity instanceof User)) return;
  throw new RpcError("Only a client that knows the secret may do that", { code: "forbidden" });
}

function failure(error: unknown): Outcome {
  return { error: describeJobError(error) };
}

function stopped(): JobError {
  return new JobError("The driver has stopped", { code: "stopped" });
}

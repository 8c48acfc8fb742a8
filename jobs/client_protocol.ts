import type { JobConf } from "../conf/job_conf.ts";
import type { KryoObject } from "../protocol/job/kryo.ts";
import { decodeValue } from "../protocol/value/decode.ts";
import { ConnectionError, messageOf, RpcError } from "../transport/errors.ts";
import { type ErrorListener, printable } from "../transport/failures.ts";
import { addSparkCounters } from "./counters.ts";
import { JobError, toJobError } from "./job_error.ts";
import { JobHandle, JobRecord } from "./job_handle.ts";
import type { JobDispatcher, JobRpc } from "./job_rpc.ts";
import { fromHiveMetrics } from "./metrics.ts";

/** Follows the jobs of one client, from the driver's events. Hive's `ClientProtocol`. */
export class ClientProtocol {
  readonly dispatcher: JobDispatcher = {
    JobStarted: ({ id }, rpc) => this.#update(id, rpc, (record) => record.enter("STARTED")),
    StageSize: ({ clientJobId, numTasks }, rpc) =>
      this.#update(clientJobId, rpc, (record) => record.totalTasks += numTasks),
    JobSubmitted: ({ clientJobId, sparkJobId }, rpc) =>
      this.#update(clientJobId, rpc, (record) => record.sparkJobIds.push(sparkJobId)),
    JobMetrics: ({ jobId, sparkJobId, stageId, taskId, metrics }, rpc) =>
      this.#update(jobId, rpc, (record) => {
        record.tasks.push({ sparkJobId, stageId, taskId, metrics: fromHiveMetrics(metrics) });
      }),
    JobResult: ({ id, error, result, sparkCounters }, rpc) => {
      this.#update(id, rpc, (record) => {
        try {
          addSparkCounters(record.counters, sparkCounters);
          if (error === null) record.succeed(decodeResult(result));
          else record.fail(toJobError(error));
        } catch (error) {
          record.fail(asJobError(error));
        }
      });
      this.#open.delete(id);
    },
    Error: ({ cause }, rpc) => rpc.destroy(toJobError(cause)),
  };

  readonly #conf: JobConf;
  readonly #onError: ErrorListener;
  /** A cancelled job stays until its last event has come, so that those are not logged. */
  readonly #open = new Map<string, JobRecord>();
  readonly #unanswered = new Set<Promise<void>>();

  constructor(conf: JobConf, onError: ErrorListener) {
    this.#conf = conf;
    this.#onError = onError;
  }

  /** `makeJob` may throw, which fails the handle. */
  submit<T>(rpc: JobRpc, makeJob: (id: string) => KryoObject): JobHandle<T> {
    const record = new JobRecord(crypto.randomUUID());
    const { id } = record;
    this.#ask(rpc, record, () => ({ $: "JobRequest", id, job: makeJob(id) }), (request) => {
      // A held job waits for our word, which is how one that has timed out can never run.
      if ((request.job as KryoObject).isHeld) rpc.notify({ $: "ReleaseJob", id }, URGENT);
    });
    return this.#handle(rpc, record);
  }

  attach<T>(rpc: JobRpc, id: string): JobHandle<T> {
    const known = this.#open.get(id);
    if (known) return this.#handle(rpc, known);
    const record = new JobRecord(id);
    record.isReleased = true;
    this.#ask(rpc, record, () => ({ $: "AttachJob", id }));
    return this.#handle(rpc, record);
  }

  /** Resolves when the driver has taken, or refused, every job so far. */
  async submitted(): Promise<void> {
    await Promise.all(this.#unanswered);
  }

  /** The connection is gone. */
  failAll(error: Error): void {
    for (const record of this.#open.values()) record.fail(asJobError(error));
    this.#open.clear();
  }

  #handle<T>(rpc: JobRpc, record: JobRecord): JobHandle<T> {
    // Before that, the cancel could overtake the request, so it waits for the acknowledgement.
    const cancel = () => record.isReleased && rpc.notify({ $: "CancelJob", id: record.id }, URGENT);
    return new JobHandle(record, cancel);
  }

  #ask(
    rpc: JobRpc,
    record: JobRecord,
    make: () => KryoObject,
    taken?: (r: KryoObject) => void,
  ): void {
    const { id } = record;
    const timeoutMs = this.#conf.monitorTimeoutMs;
    const withdraw = () => {
      this.#open.delete(id);
      if (!record.isReleased) rpc.notify({ $: "CancelJob", id });
    };
    const asked = (async () => {
      this.#open.set(id, record);
      const request = make();
      await rpc.call(request, { timeoutMs, ...URGENT }); // It must not wait behind `run`s.
      if (record.isDone && !record.isReleased) return withdraw();
      record.enter("QUEUED");
      record.isReleased = true;
      taken?.(request);
    })().catch((error) => {
      const isLate = error instanceof DOMException && error.name === "TimeoutError";
      record.fail(isLate ? notTaken(timeoutMs, error) : asJobError(error));
      if (isLate) withdraw();
      else this.#open.delete(id);
    }).finally(() => this.#unanswered.delete(asked));
    this.#unanswered.add(asked);
  }

  #update(id: string, rpc: JobRpc, change: (record: JobRecord) => unknown): void {
    const record = this.#open.get(id);
    if (!record) {
      const warning = `Dropped an event for unknown job ${printable(`${id}`.slice(0, 100))}`;
      return void this.#onError(warning, { address: rpc.remoteAddress });
    }
    if (record.isDone) return;
    change(record);
    record.changed();
  }
}

export const URGENT = { isUrgent: true };

/** Our jobs give encoded bytes. Stock jobs give Java values. */
export function decodeResult(result: unknown): unknown {
  return result instanceof Uint8Array ? decodeValue(result) : result;
}

function notTaken(timeoutMs: number, cause: Error): JobError {
  return new JobError(
    `The driver did not take the job within ${timeoutMs} ms (hive.spark.job.monitor.timeout)`,
    { code: "timeout", cause },
  );
}

function asJobError(cause: unknown): JobError {
  if (cause instanceof RpcError) return toJobError(cause);
  const code = cause instanceof ConnectionError ? "disconnected" : undefined;
  return new JobError(messageOf(cause), { code, cause });
}

import { ignore } from "../transport/waiting.ts";
import { Counters } from "./counters.ts";
import { JobError } from "./job_error.ts";
import { MetricsCollection, type TaskMetrics } from "./metrics.ts";

const STATES: readonly JobState[] = [
  "SENT",
  "QUEUED",
  "STARTED",
  "CANCELLED",
  "FAILED",
  "SUCCEEDED",
];
const FIRST_FINAL = /* @__PURE__ */ STATES.indexOf("CANCELLED");

/** A job moves forward through the first three, may skip some, and ends in one of the last. */
export type JobState = "SENT" | "QUEUED" | "STARTED" | "CANCELLED" | "FAILED" | "SUCCEEDED";

/** How far a job has come. */
export interface JobProgress {
  /** The state when these counts were taken. */
  readonly state: JobState;
  /** The tasks that have succeeded. */
  readonly completedTasks: number;
  /** Of every `map` so far, so it grows when the job calls another. */
  readonly totalTasks: number;
}

/** What the client knows of one job. The protocol writes it, and a `JobHandle` shows it. */
export class JobRecord {
  readonly history: JobState[] = ["SENT"];
  readonly sparkJobIds: number[] = [];
  readonly tasks: TaskMetrics[] = [];
  readonly counters: Counters = new Counters();
  readonly outcome: PromiseWithResolvers<unknown> = Promise.withResolvers();
  totalTasks = 0;
  /** Whether the driver has been told that it may run the job. */
  isReleased = false;
  #change: PromiseWithResolvers<void> | undefined;

  constructor(readonly id: string) {
    this.outcome.promise.catch(ignore);
  }

  get state(): JobState {
    return this.history.at(-1)!;
  }

  get isDone(): boolean {
    return STATES.indexOf(this.state) >= FIRST_FINAL;
  }

  /** Does nothing, and gives false, if that would be a step back or the job is done. */
  enter(state: JobState): boolean {
    if (this.isDone || STATES.indexOf(state) <= STATES.indexOf(this.state)) return false;
    this.history.push(state);
    this.changed();
    return true;
  }

  succeed(result: unknown): void {
    if (this.enter("SUCCEEDED")) this.outcome.resolve(result);
  }

  fail(error: JobError): void {
    if (this.enter(error.code === CANCELLED ? "CANCELLED" : "FAILED")) this.outcome.reject(error);
  }

  changed(): void {
    this.#change?.resolve();
    this.#change = undefined;
  }

  nextChange(): Promise<void> {
    return (this.#change ??= Promise.withResolvers()).promise;
  }
}

/** The `code` of a cancelled job's error. */
const CANCELLED = "cancelled";

export function cancelledError(): JobError {
  return new JobError("The job was cancelled", { code: CANCELLED });
}

/** A job that has been submitted. Get one from `SparkClient.submit` or `SparkClient.job`. */
export class JobHandle<Result = unknown> {
  readonly #record: JobRecord;
  readonly #cancel: (record: JobRecord) => void;

  /** @internal */
  constructor(record: JobRecord, cancel: (record: JobRecord) => void) {
    this.#record = record;
    this.#cancel = cancel;
  }

  /** Whoever knows it can follow the job, read its result and cancel it. */
  get id(): string {
    return this.#record.id;
  }

  /** The state now. */
  get state(): JobState {
    return this.#record.state;
  }

  /** Rejects with a `JobError`. If nobody awaits it, that is not an unhandled rejection. */
  get result(): Promise<Result> {
    return this.#record.outcome.promise as Promise<Result>;
  }

  /** One for each `map` so far. */
  get sparkJobIds(): readonly number[] {
    return this.#record.sparkJobIds;
  }

  /** Of the tasks that have finished. */
  get metrics(): MetricsCollection {
    return new MetricsCollection(this.#record.tasks);
  }

  /** Empty until the job has ended. */
  get counters(): Counters {
    return this.#record.counters;
  }

  /** Every state from SENT on, however late you ask, and ending with the final one. */
  async *states(): AsyncIterableIterator<JobState> {
    const record = this.#record;
    for (let seen = 0; seen < record.history.length || !record.isDone;) {
      if (seen < record.history.length) yield record.history[seen++];
      else await record.nextChange();
    }
  }

  /**
   * The progress now, and again whenever it has changed, until the job ends. A slow reader skips
   * to the latest. This is what Hive's `RemoteSparkJobMonitor` polls for.
   */
  async *progress(): AsyncIterableIterator<JobProgress> {
    const record = this.#record;
    while (true) {
      const { state, tasks, totalTasks, isDone } = record;
      const change = record.nextChange();
      yield { state, completedTasks: tasks.length, totalTasks };
      if (isDone) return;
      await change;
    }
  }

  /** Takes effect here at once, and on the driver when it hears. False if the job had ended. */
  cancel(): boolean {
    if (this.#record.isDone) return false;
    this.#record.fail(cancelledError());
    this.#cancel(this.#record);
    return true;
  }
}

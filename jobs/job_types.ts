// deno-lint-ignore-file no-explicit-any

import type { Counters } from "./counters.ts";

/** A job module whose types are not known: any name, any input, any result. */
export type AnyJobs = Record<string, (input?: any) => any>;

/** The exports of a module that can be jobs. */
export type JobName<Jobs> =
  & string
  & {
    [Name in keyof Jobs]: Jobs[Name] extends (input: any, context: any) => any
      ? TakesContext<Jobs[Name], Name>
      : never;
  }[keyof Jobs];

/** `Name`, unless the function's second parameter is for something else than a context. */
export type TakesContext<Job, Name> = Job extends (input: any, context: infer Context) => any
  ? unknown extends Context ? Name
  : NonNullable<Context> extends Partial<WorkContext | JobContext<any> | TaskContext> & object
    ? Name
  : never
  : never;

/** What a job takes. */
export type JobInput<Job> = Job extends (...args: infer Args) => any
  ? Args extends [] ? undefined : Args[0]
  : never;

/** What a job gives. */
export type JobOutput<Job> = Job extends (...args: any[]) => infer Result ? Awaited<Result> : never;

/** A job's input, which may be left out if it can be `undefined`, and then options. */
export type JobArguments<Job, Options> = undefined extends JobInput<Job>
  ? [input?: JobInput<Job>, options?: Options]
  : [input: JobInput<Job>, options?: Options];

/** What jobs and their tasks both get, as their second argument. */
export interface WorkContext {
  /** The job's id. */
  readonly jobId: string;
  /** What a WebSocket handler's `authenticate` gave for the submitter, if it came that way. */
  readonly identity: unknown;
  /** Aborts when the job is cancelled. Work that then goes on for too long is killed. */
  readonly signal: AbortSignal;
  /** Summed over the job and its tasks, and sent with the job's result. */
  readonly counters: Counters;
  /** The path of a file that `addFile` has added, by its base name. */
  file(name: string): string;
}

/** The second argument of a task. */
export interface TaskContext extends WorkContext {
  /** The index of the task's partition. */
  readonly partition: number;
}

/** The second argument of a job. */
export interface JobContext<Jobs = AnyJobs> extends WorkContext {
  /** How many executors there are, and so how many tasks can run at once. */
  readonly parallelism: number;
  /**
   * Runs the export `name` on each partition, as tasks on the pool, and gives the results in
   * order. If a task fails, this rejects with its error, and the tasks that wait are dropped.
   */
  map<Name extends JobName<Jobs>>(
    name: Name,
    partitions: Iterable<JobInput<Jobs[Name]>>,
  ): Promise<JobOutput<Jobs[Name]>[]>;
}

import type { JobConf } from "../../conf/job_conf.ts";
import { Queue } from "../../transport/connection/queue.ts";
import { RpcError } from "../../transport/errors.ts";
import { decodeFailure } from "../../transport/failures.ts";
import { Alarm } from "../../transport/waiting.ts";
import { describeJobError, JobError } from "../job_error.ts";
import { toHiveMetrics } from "../metrics.ts";
import type { DriverJob } from "./driver_job.ts";
import type { Executor } from "./executor.ts";
import { ExecutorPool } from "./executor_pool.ts";
import type { Unit, UnitResult } from "./executor_protocol.ts";

/** A job that has an executor. */
interface Run {
  readonly job: DriverJob;
  /** Where the job's own code runs. While that awaits `map`, it takes the job's tasks too. */
  readonly home: Executor;
  readonly executors: Set<Executor>;
  readonly stages: Map<number, Stage>;
  readonly tasks: Queue<Task>;
  taskCount: number;
  killAlarm?: Alarm;
}

interface Stage {
  readonly id: number;
  readonly name: string;
  failure?: RpcError;
}

interface Task {
  readonly stage: Stage;
  readonly unit: Unit;
  readonly outcome: PromiseWithResolvers<Uint8Array>;
}

const MAX_TASKS_PER_JOB = 100_000;

/**
 * Gives jobs and their tasks to executors, first come, first served. An executor works for one
 * job at a time, so that killing it, or its crash, touches no other job. A job can always run
 * tasks on its own executor, so a pool full of jobs that all call `map` still moves.
 */
export class Scheduler {
  readonly pool: ExecutorPool;

  readonly #conf: JobConf;
  readonly #waiting = new Queue<() => void>();
  readonly #runs = new Map<string, Run>();
  #nextStageId = 0;
  #nextTaskId = 0n;

  constructor(conf: JobConf, flags: readonly string[]) {
    this.#conf = conf;
    this.pool = new ExecutorPool(conf, flags, {
      OpenStage: ({ jobId, name, numTasks }) => this.#openStage(this.#runOf(jobId), name, numTasks),
      Task: ({ jobId, stageId, partition, input }) => {
        const run = this.#runOf(jobId);
        const stage = run.stages.get(stageId)!;
        const outcome = Promise.withResolvers<Uint8Array>();
        run.tasks.push({ stage, unit: { jobId, name: stage.name, input, partition }, outcome });
        this.#dispatch();
        return outcome.promise;
      },
    });
  }

  submit(job: DriverJob, name: string, input: Uint8Array, queueTimeoutMs: number): void {
    const alarm = queueTimeoutMs > 0 ? new Alarm(() => job.end(waitedFor(queueTimeoutMs))) : null;
    alarm?.ringBy(performance.now() + queueTimeoutMs);
    const place = this.#waiting.push(() => {
      alarm?.clear();
      this.#start(job, { jobId: job.id, name, input, partition: -1 });
    });
    job.abandon = () => {
      alarm?.clear();
      this.#waiting.remove(place);
    };
    this.#dispatch();
  }

  #dispatch(): void {
    for (const run of this.#runs.values()) {
      while (!run.tasks.isEmpty && (this.pool.hasFree || run.home.units === 1)) {
        const task = run.tasks.shift()!;
        if (task.stage.failure) task.outcome.reject(task.stage.failure);
        else this.#runTask(run, task, this.pool.hasFree ? this.pool.take() : run.home);
      }
    }
    while (!this.#waiting.isEmpty && this.pool.hasFree) this.#waiting.shift()!();
  }

  #start(job: DriverJob, unit: Unit): void {
    const home = this.pool.take();
    const [executors, stages] = [new Set<Executor>(), new Map<number, Stage>()];
    const run: Run = { job, home, executors, stages, tasks: new Queue(), taskCount: 0 };
    this.#runs.set(job.id, run);
    job.abandon = () => this.#stop(run);
    const begin = () => job.emit({ $: "JobStarted", id: job.id });
    this.#runUnit(run, home, unit, begin, ({ output, error }) => {
      job.end(output ? { result: output } : { error: error! });
    });
  }

  #openStage(run: Run, name: string, numTasks: number): number {
    this.pool.checkName(name);
    if ((run.taskCount += numTasks) > MAX_TASKS_PER_JOB) {
      throw new RpcError(`A job may have ${MAX_TASKS_PER_JOB} tasks; use fewer partitions`);
    }
    const id = this.#nextStageId++ | 0;
    run.stages.set(id, { id, name });
    run.job.emit({ $: "StageSize", clientJobId: run.job.id, sparkJobId: id, numTasks });
    run.job.emit({ $: "JobSubmitted", clientJobId: run.job.id, sparkJobId: id });
    return id;
  }

  #runTask(run: Run, { stage, unit, outcome }: Task, executor: Executor): void {
    const { job } = run;
    const taskId = this.#nextTaskId++;
    let start = 0;
    this.#runUnit(run, executor, unit, () => start = performance.now(), (result) => {
      if (!result.output) return outcome.reject(stage.failure ??= decodeFailure(result.error!));
      outcome.resolve(result.output);
      if (job.isOver) return;
      const metrics = toHiveMetrics({
        executorDeserializeTime: result.decodeMs,
        executorRunTime: result.runMs,
        resultSerializationTime: result.encodeMs,
        taskDurationTime: performance.now() - start,
        bytesRead: unit.input.length,
        resultSize: result.output.length,
      });
      const ids = { jobId: job.id, sparkJobId: stage.id, stageId: stage.id, taskId };
      job.emit({ $: "JobMetrics", ...ids, metrics });
    });
  }

  async #runUnit(
    run: Run,
    executor: Executor,
    unit: Unit,
    begin: () => void,
    finish: (result: UnitResult) => void,
  ): Promise<void> {
    const { job, executors } = run;
    executor.units++;
    executors.add(executor);
    const result = await executor.run(
      { ...unit, identity: job.identity },
      this.pool.resources,
      () => {
        if (!job.isOver) begin();
        return !job.isOver;
      },
    );
    if (--executor.units === 0) {
      executors.delete(executor);
      this.pool.release(executor);
      if (executors.size === 0) run.killAlarm?.clear();
    }
    if (!job.isOver) job.count(result.counters);
    finish(result);
    this.#dispatch();
  }

  /** The job is over. What is left of it is asked to stop, and killed if it does not. */
  #stop(run: Run): void {
    this.#runs.delete(run.job.id);
    for (let task; (task = run.tasks.shift());) task.outcome.reject(jobIsOver());
    if (run.executors.size === 0) return;
    for (const executor of run.executors) executor.cancel();
    run.killAlarm = new Alarm(() => run.executors.forEach((executor) => executor.kill()));
    run.killAlarm.ringBy(performance.now() + this.#conf.cancelGraceMs);
  }

  #runOf(jobId: string): Run {
    const run = this.#runs.get(jobId);
    if (!run) throw jobIsOver();
    return run;
  }
}

function jobIsOver(): RpcError {
  return new RpcError("The job is over");
}

function waitedFor(ms: number): { error: string } {
  const error = new JobError(`No executor was free within ${ms} ms`, { code: "timeout" });
  return { error: describeJobError(error) };
}

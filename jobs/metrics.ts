import type { KryoObject } from "../protocol/job/kryo.ts";

/** Where each figure lies in Hive's `Metrics`: at the top, or in one of its parts. */
const FIGURES = {
  executorDeserializeTime: null,
  executorDeserializeCpuTime: null,
  executorRunTime: null,
  executorCpuTime: null,
  taskDurationTime: null,
  jvmGCTime: null,
  resultSize: null,
  resultSerializationTime: null,
  memoryBytesSpilled: null,
  diskBytesSpilled: null,
  bytesRead: "inputMetrics",
  fetchWaitTime: "shuffleReadMetrics",
  localBlocksFetched: "shuffleReadMetrics",
  remoteBlocksFetched: "shuffleReadMetrics",
  remoteBytesRead: "shuffleReadMetrics",
  shuffleBytesWritten: "shuffleWriteMetrics",
  shuffleWriteTime: "shuffleWriteMetrics",
} as const;

/** @ignore */
type FigureName = keyof typeof FIGURES;

/**
 * Hive's task metrics, flattened, with 0 for what the driver does not measure. Times are in
 * milliseconds, except that the CPU times and `shuffleWriteTime` are in nanoseconds.
 */
export type Metrics = { readonly [Figure in FigureName]: bigint };

/** Names a task. */
export interface TaskId {
  /** The `map`, or on a JVM the Spark job, that it ran in. */
  readonly sparkJobId: number;
  /** On our driver, the same as `sparkJobId`. */
  readonly stageId: number;
  /** Unique on its driver. */
  readonly taskId: bigint;
}

/** One finished task. */
export interface TaskMetrics extends TaskId {
  /** What this task alone has taken. */
  readonly metrics: Metrics;
}

/** The metrics of a job's finished tasks. Hive's `MetricsCollection`. */
export class MetricsCollection {
  /** `tasks` are in the order in which they finished. */
  constructor(readonly tasks: readonly TaskMetrics[]) {}

  /** Sums over all tasks, or over those of one Spark job, one stage or one task id. */
  sum(where: Partial<TaskId> = {}): Metrics {
    const wanted = Object.entries(where).filter(([, id]) => id !== undefined);
    const tasks = this.tasks.filter((task) =>
      wanted.every(([level, id]) => `${task[level as keyof TaskId]}` === `${id}`)
    );
    return metricsOf((figure) => tasks.reduce((sum, { metrics }) => sum + metrics[figure], 0n));
  }
}

export function fromHiveMetrics(hive: KryoObject | null): Metrics {
  return metricsOf((figure) => {
    const part = FIGURES[figure];
    return (part ? hive?.[part] as KryoObject | null : hive)?.[figure] as bigint ?? 0n;
  });
}

/** For figures that our driver measures: those at the top, and `bytesRead`. */
export function toHiveMetrics(figures: Partial<Record<keyof Metrics, number>>): KryoObject {
  const { bytesRead, ...top } = metricsOf((figure) => BigInt(Math.round(figures[figure] ?? 0)));
  return { $: "Metrics", ...top, inputMetrics: { $: "InputMetrics", bytesRead } };
}

function metricsOf(valueOf: (figure: keyof Metrics) => bigint): Metrics {
  const figures = Object.keys(FIGURES) as (keyof Metrics)[];
  return Object.fromEntries(figures.map((figure) => [figure, valueOf(figure)])) as Metrics;
}

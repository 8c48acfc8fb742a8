import { ignore, within } from "../waiting.ts";
import type { Metric, Thread } from "./thread.ts";

type Source = Pick<Thread, "metrics">;

/** How long a busy thread has to answer, before its last figures stand for it. */
const PATIENCE_MS = 250;

/** Adds up threads' metrics. No thread holds it up, and no counter falls when one has gone. */
export class MetricSums {
  readonly #latest = new Map<Source, readonly Metric[]>();
  readonly #asking = new Map<Source, Promise<void>>();
  #departed: readonly Metric[] = [];

  async of(threads: ReadonlySet<Source>): Promise<Metric[]> {
    const asked = [...threads].map((it) => this.#asking.getOrInsertComputed(it, this.#ask));
    await within("", { timeoutMs: PATIENCE_MS }, () => Promise.all(asked)).catch(ignore);
    for (const [thread, metrics] of this.#latest) {
      if (threads.has(thread)) continue;
      const counters = metrics.filter(([name]) => name.endsWith("_total"));
      this.#departed = sum([...this.#departed, ...counters]);
      this.#latest.delete(thread);
    }
    return sum([...this.#latest.values(), this.#departed].flat());
  }

  readonly #ask = (thread: Source): Promise<void> =>
    Promise.try(() => thread.metrics())
      .then((metrics) => void this.#latest.set(thread, metrics), ignore)
      .finally(() => this.#asking.delete(thread));
}

function sum(metrics: readonly Metric[]): Metric[] {
  return [...Map.groupBy(metrics, ([name]) => name).values()].map((same) => {
    const [name, help] = same[0];
    return [name, help, same.reduce((total, [, , value]) => total + value, 0)];
  });
}

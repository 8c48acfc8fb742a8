import type { KryoObject } from "../protocol/job/kryo.ts";

const MAX_COUNTERS = 10_000;

/**
 * Named sums that a job and its tasks add to, and its submitter reads. Hive's `SparkCounters`.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * const counters = new Counters();
 * counters.increment("input", "lines", 2);
 * assertEquals(counters.get("input", "lines"), 2n);
 * ```
 */
export class Counters {
  readonly #groups = new Map<string, Map<string, bigint>>();
  #size = 0;

  /** How many counters there are. */
  get size(): number {
    return this.#size;
  }

  /** Adds a whole number. A counter starts at 0, and holds 64 bits. */
  increment(group: string, name: string, by: number | bigint = 1): void {
    if (typeof group !== "string" || typeof name !== "string") {
      throw new TypeError("Cannot count without a group and a name");
    }
    const counters = this.#groups.get(group) ?? new Map<string, bigint>();
    const sum = (counters.get(name) ?? 0n) + BigInt(by);
    if (BigInt.asIntN(64, sum) !== sum) throw new RangeError(`Counter ${name} exceeds 64 bits`);
    if (!counters.has(name)) {
      if (this.#size >= MAX_COUNTERS) {
        throw new RangeError(`A job may have ${MAX_COUNTERS} counters`);
      }
      this.#size++;
    }
    this.#groups.set(group, counters.set(name, sum));
  }

  /** 0 if it was never incremented. */
  get(group: string, name: string): bigint {
    return this.#groups.get(group)?.get(name) ?? 0n;
  }

  /** Every counter. */
  *[Symbol.iterator](): Iterator<[group: string, name: string, value: bigint]> {
    for (const [group, counters] of this.#groups) {
      for (const [name, value] of counters) yield [group, name, value];
    }
  }
}

export function toSparkCounters(counters: Counters): KryoObject | null {
  if (counters.size === 0) return null;
  const map = (value: unknown[]) => ({ $: "java.util.HashMap", value });
  const groups = [...Map.groupBy(counters, ([group]) => group)].map(([groupName, members]) => {
    const sparkCounters = map(members.map(([, name, accumValue]) => [
      name,
      { $: "SparkCounter", accumValue, displayName: name, name },
    ]));
    return [groupName, {
      $: "SparkCounterGroup",
      groupDisplayName: groupName,
      groupName,
      sparkCounters,
    }];
  });
  return { $: "SparkCounters", sparkCounterGroups: map(groups) };
}

export function addSparkCounters(counters: Counters, from: KryoObject | null | undefined): void {
  const entries = (map: unknown) => (map as { value?: [string, KryoObject][] })?.value ?? [];
  for (const [group, { sparkCounters }] of entries(from?.sparkCounterGroups)) {
    for (const [name, { accumValue }] of entries(sparkCounters)) {
      counters.increment(group, name, accumValue as bigint);
    }
  }
}

import type { JobConf } from "../../conf/job_conf.ts";
import { Queue } from "../../transport/connection/queue.ts";
import { RpcError } from "../../transport/errors.ts";
import { Alarm } from "../../transport/waiting.ts";
import { DriverJob, type Outcome } from "./driver_job.ts";

/** What a job takes before its input and its events. */
const JOB_BYTES = 1024;

/** The driver's jobs by id: the unfinished ones, and the finished ones for a while. */
export class JobStore {
  readonly #conf: JobConf;
  readonly #jobs = new Map<string, DriverJob>();
  readonly #finished = new Queue<{ id: string; bytes: number; expires: number }>();
  readonly #alarm = new Alarm(() => this.#prune());
  #unfinishedBytes = 0;
  #finishedBytes = 0;
  #finishedCount = 0;

  constructor(conf: JobConf) {
    this.#conf = conf;
  }

  get(id: string): DriverJob | undefined {
    return this.#jobs.get(id);
  }

  /** `onOver` gives the bytes that keeping the finished job takes, or nothing to forget it. */
  add(id: string, inputBytes: number, onOver: (outcome: Outcome) => number | void): DriverJob {
    if (typeof id !== "string" || id.length > 200 || this.#jobs.has(id)) {
      throw new RpcError("A job needs an id of its own, of up to 200 characters");
    }
    const bytes = JOB_BYTES + inputBytes;
    if (this.#unfinishedBytes + bytes > this.#conf.maxQueuedBytes) {
      const message = "The driver is full (spark.flintwire.job.maxQueuedSize)";
      throw new RpcError(message, { code: "unavailable" });
    }
    this.#unfinishedBytes += bytes;
    const job = new DriverJob(id, (outcome) => {
      this.#unfinishedBytes -= bytes;
      const kept = onOver(outcome);
      if (kept === undefined) this.#jobs.delete(id);
      else this.#retain(id, JOB_BYTES + job.eventBytes + kept);
    });
    this.#jobs.set(id, job);
    return job;
  }

  /** Ends every unfinished job with `outcome`. */
  close(outcome: Outcome): void {
    for (const job of this.#jobs.values()) job.end(outcome);
    this.#alarm.clear();
  }

  #retain(id: string, bytes: number): void {
    this.#finished.push({ id, bytes, expires: performance.now() + this.#conf.retainMs });
    this.#finishedBytes += bytes;
    this.#finishedCount++;
    this.#prune();
  }

  #prune(): void {
    const { retainCount, retainBytes } = this.#conf;
    for (let oldest; (oldest = this.#finished.first);) {
      const fits = this.#finishedCount <= retainCount && this.#finishedBytes <= retainBytes;
      if (fits && oldest.expires > performance.now()) return this.#alarm.ringBy(oldest.expires);
      this.#finished.shift();
      this.#jobs.delete(oldest.id);
      this.#finishedBytes -= oldest.bytes;
      this.#finishedCount--;
    }
  }
}

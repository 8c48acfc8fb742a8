import type { JobConf } from "../../conf/job_conf.ts";
import { parseExactJson } from "../../protocol/exact_json.ts";
import { classesOf } from "../../protocol/job/classes.ts";
import { Kryo } from "../../protocol/job/kryo.ts";
import { ProtocolError } from "../../protocol/protocol_error.ts";
import { ConnectionError } from "../../transport/errors.ts";
import { delay, ignore, type WaitOptions, within } from "../../transport/waiting.ts";
import type { Address } from "../../transport/carriers/address.ts";
import { JobError } from "../job_error.ts";
import { dialJobPeer, type JobCredentials } from "../job_handshake.ts";
import type { JobRpc } from "../job_rpc.ts";

/** Options of every statement. Aborting or timing out cancels it on the driver too. */
export interface StatementOptions extends WaitOptions {
  /** Hears the share of the statement's known Spark tasks that are done, from 0 to 1. */
  onProgress?(done: number): void;
}

/** What a PySpark or Scala statement gave. */
export interface StatementOutput {
  /** What it printed, and the value of its last expression as the interpreter shows it. */
  readonly text: string;
  /** Livy's output by media type. A last line `%json NAME` gives `application/json`. */
  readonly data: Readonly<Record<string, unknown>>;
}

/** Livy's names for its Scala and Python interpreters. */
type CodeType = "spark" | "pyspark";

interface Statement {
  readonly output: string | null;
  readonly progress: number;
  readonly state: { readonly value: { readonly value: string } };
}

interface Results {
  readonly statements?: { readonly value: readonly Statement[] };
}

const MAX_POLL_MS = 100;
const NUDGE_MS = 2000;

/** The Kryo of Livy's classes. */
export function livyKryo(): Kryo {
  return new Kryo(classesOf("livy"));
}

/**
 * Runs statements on Livy's `ReplDriver`. The driver runs one at a time and forgets all but its
 * newest, even those that still wait, so the queue is kept on this side.
 */
export class Statements {
  #rpc!: JobRpc;
  readonly #ready = Promise.withResolvers<void>();
  #queue: Promise<unknown> = Promise.resolve();
  #stateChangedAt = 0;
  #wake = ignore;

  /** Dials a driver, and resolves once its SparkContext is up. */
  static async open(
    address: Address,
    credentials: JobCredentials,
    conf: JobConf,
    signal: AbortSignal,
  ): Promise<Statements> {
    const self = new Statements();
    self.#ready.promise.catch(ignore);
    const dispatcher = {
      ReplState: ({ state }: { state: string }) => self.#onState(state),
      // These are about the jobs of other clients, since the driver tells everyone.
      JobStarted: ignore,
      JobResult: ignore,
    };
    const options = { conf, kryo: livyKryo(), dispatcher, signal, onError: ignore };
    const rpc = self.#rpc = await dialJobPeer(address, credentials, options);
    rpc.closed.then((error) => {
      self.#ready.reject(error ?? new ConnectionError("The driver closed the connection"));
      self.#wake();
    });
    try {
      await within("Waiting for Spark", { signal }, () => self.#ready.promise);
    } catch (error) {
      rpc.destroy();
      throw error;
    }
    return self;
  }

  get rpc(): JobRpc {
    return this.#rpc;
  }

  /** Resolves once every statement so far has ended, or has been cancelled on the driver. */
  async drained(): Promise<void> {
    // The end of one may queue another, which closes its cursor.
    for (let last; last !== this.#queue; await delay(0)) await (last = this.#queue);
  }

  /** Rejects with a `JobError` if the code fails. */
  run(codeType: CodeType, code: string, options: StatementOptions): Promise<StatementOutput> {
    return within("The statement", options, (signal) => {
      const turn = this.#queue.then(() => this.#execute(codeType, code, signal, options));
      this.#queue = turn.catch(ignore);
      return turn;
    });
  }

  async #execute(
    codeType: CodeType,
    code: string,
    signal: AbortSignal,
    { onProgress }: StatementOptions,
  ): Promise<StatementOutput> {
    signal.throwIfAborted();
    const id = await this.#rpc.call<number>({ $: "ReplJobRequest", code, codeType });
    const cancel = () => this.#rpc.notify({ $: "CancelReplJobRequest", id }, { isUrgent: true });
    if (signal.aborted) cancel();
    else signal.addEventListener("abort", cancel);
    try {
      return readOutput(await this.#follow(id, (done) => signal.aborted || onProgress?.(done)));
    } catch (error) {
      if (!(error instanceof JobError)) cancel(); // It may still be running, with nobody to watch.
      throw error;
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  /** Polls until the statement has its output, since results are never pushed. */
  async #follow(id: number, onProgress: (done: number) => void): Promise<string> {
    for (let reported = 0;; await this.#pause()) {
      const statement = await this.#poll(id);
      if (!statement) {
        const message = `The driver has forgotten statement ${id} (livy.rsc.retained-statements)`;
        throw new JobError(message, { code: "not_found" });
      }
      const { output, progress, state: { value: { value: state } } } = statement;
      if (state === "Cancelled") {
        throw new JobError("The statement was cancelled", { code: "cancelled" });
      }
      if (progress !== reported) onProgress(reported = progress);
      // Kryo reads the output before the state, while another thread sets first one, then the other.
      if (state === "Available" && output !== null) return output;
    }
  }

  /**
   * Of an answer over its size limit, the driver sends the header alone, and then waits for ever.
   * Another call brings that to light, as a header where the payload was due.
   */
  async #poll(id: number): Promise<Statement | undefined> {
    const request = { $: "GetReplJobResults", allResults: false, from: id, size: 1 };
    const nudge = setInterval(() => this.#rpc.notify({ ...request, from: -1 }), NUDGE_MS);
    const tooLarge = (cause?: unknown) =>
      new ConnectionError(
        "The driver's answer broke off, as it does when output exceeds livy.rsc.rpc.max.size",
        { cause },
      );
    try {
      const { statements } = await this.#rpc.call<Results>(request);
      if (statements) return statements.value[0];
      this.#rpc.destroy();
      throw tooLarge();
    } catch (error) {
      throw (error as Error).cause instanceof ProtocolError ? tooLarge(error) : error;
    } finally {
      clearInterval(nudge);
    }
  }

  /** The driver announces a state just before a statement ends, so polls are dense after one. */
  #pause(): Promise<void> {
    const ms = Math.min((performance.now() - this.#stateChangedAt) / 8, MAX_POLL_MS);
    return new Promise((resolve) => {
      const timer = setTimeout(this.#wake = () => (clearTimeout(timer), resolve()), ms);
    });
  }

  #onState(state: string): void {
    if (state === "idle" || state === "busy") this.#ready.resolve();
    if (state === "error") this.#ready.reject(new ConnectionError("Spark is in an error state"));
    this.#stateChangedAt = performance.now();
    this.#wake();
  }
}

function readOutput(json: string): StatementOutput {
  const { status, data, ename, evalue, traceback = [] } = parseExactJson(json);
  if (status === "ok") return { text: data["text/plain"] ?? "", data };
  const hint = ename === "InterpreterError"
    ? "; PySpark needs Python (spark.pyspark.python) and Spark's python/lib folder"
    : "";
  // "Error" is the name of whatever fails in Scala.
  const message = [ename !== "Error" && ename, evalue].filter(Boolean).join(": ") + hint;
  const remoteStack = `${message}\n${traceback.join("")}`.trimEnd();
  // What the Scala compiler objects to is in the lines after the first.
  throw new JobError(message.startsWith("<console>") ? remoteStack : message, { remoteStack });
}

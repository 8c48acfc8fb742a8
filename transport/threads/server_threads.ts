import type { HostPort } from "../carriers/address.ts";
import type { Carrier } from "../carriers/carrier.ts";
import type { ListenOptions } from "../carriers/listener.ts";
import { messageOf } from "../errors.ts";
import { type Awaitable, ignore, sleepUntil } from "../waiting.ts";
import { MetricSums } from "./metric_sums.ts";
import type { Ask, Metric, Prepare, Thread } from "./thread.ts";
import { WorkerThread } from "./worker_thread.ts";

/** What {@linkcode ServerThreads} runs. */
interface ThreadPlan<Setup, News, Request> {
  /** More than one needs {@linkcode whyOneThread} to give nothing. */
  readonly count: number;
  /** Whether to wait for them all at start. Otherwise the first gets the earliest clients. */
  readonly waitsForAll: boolean;
  /** Exports `prepare`, and in a Worker gives that to `runInWorker`. */
  readonly module: URL;
  /** Imports that module, to make this thread one of the count. Otherwise all are Workers. */
  readonly here?: () => Promise<{ prepare: Prepare<Setup, News, Request> }>;
  /** What a thread that starts now has to know. */
  setup(): Setup;
  readonly answer?: Ask<Request>;
  onError(error: unknown): void;
}

/** A Worker that keeps failing is replaced no more often than this. */
const MIN_LIFETIME_MS = 1000;

/** What keeps several threads from sharing a port, if anything does. */
export function whyOneThread(): string | undefined {
  if (Deno.build.os !== "linux") return "only Linux spreads a port's connections over threads";
  if (!("listenDatagram" in Deno)) return "sharing a port needs Deno's --unstable-net";
}

/** A server on several threads. Each listens on the same port, and the kernel deals clients out. */
export class ServerThreads<Setup, News = never, Request = never> implements AsyncDisposable {
  readonly #plan: ThreadPlan<Setup, News, Request>;
  /** Those that are starting too, since their setup is already made and news must follow it. */
  readonly #all = new Set<Awaitable<Thread<News>>>();
  readonly #listening = new Set<Thread<News>>();
  readonly #sums = new MetricSums();
  readonly #closing = new AbortController();
  /** The end of the line of threads that wait to listen. */
  #last: Promise<unknown> = Promise.resolve();
  #replaced = 0;
  #turn = 0;

  constructor(plan: ThreadPlan<Setup, News, Request>) {
    this.#plan = plan;
  }

  /** Calls `onListening` once clients can connect, and before it starts those that it did not await. */
  async listen(
    where: ListenOptions,
    onListening: (address: Required<HostPort>) => void,
  ): Promise<void> {
    const { count, waitsForAll, here, setup } = this.#plan;
    const awaited = waitsForAll ? count : 1;
    const workers = Array.from({ length: here ? awaited - 1 : awaited }, () => this.#spawn());
    const own = here?.().then(({ prepare }) => prepare(setup(), this.#answer));
    if (own) this.#all.add(own);
    const address = await this.#listen(await own ?? workers[0], where);
    for (const worker of workers.slice(own ? 0 : 1)) await this.#listen(worker, address);
    onListening(address);
    for (let i = own ? 1 : 0; i < count; i++) {
      this.#keep(address, workers.pop()).catch(ignore); // It is closing.
    }
  }

  get count(): number {
    return this.#plan.count;
  }

  /** False while it closes, and while no thread is left. */
  get isOpen(): boolean {
    return this.#listening.size > 0 && !this.#closing.signal.aborted;
  }

  /** Gives a client to each thread in turn. Only while it is open. */
  accept(carrier: Carrier): void {
    [...this.#listening][this.#turn++ % this.#listening.size].accept(carrier);
  }

  /** Resolves when every thread has heard, but for those that end first. */
  async tell(news: News): Promise<void> {
    await Promise.allSettled(
      [...this.#all].map(async (thread) => await (await thread).hear?.(news)),
    );
  }

  async metrics(): Promise<Metric[]> {
    return [
      ...await this.#sums.of(this.#listening),
      ["flintwire_threads", "Threads that are serving.", this.#listening.size],
      ["flintwire_threads_replaced_total", "Threads started in place of others.", this.#replaced],
    ];
  }

  /** Lets the calls under way finish. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    const workers = [...this.#all].filter((thread) => thread instanceof WorkerThread);
    await Promise.allSettled(
      [...new Set([...workers, ...this.#listening])].map((it) => it.close()),
    );
  }

  readonly #answer: Ask<Request> = (request) => this.#plan.answer!(request);

  #spawn(): WorkerThread<News, Request> {
    const worker = new WorkerThread<News, Request>(
      this.#plan.module,
      this.#plan.setup(),
      this.#answer,
    );
    this.#all.add(worker);
    return worker;
  }

  /** One at a time, because a thread that is alone has to make sure that the port is free. */
  #listen(thread: Thread<News>, where: ListenOptions): Promise<Required<HostPort>> {
    const turn = this.#last.then(async () => {
      const sharing = this.#listening.size === 0 ? "first" : "next";
      const address = await thread.listen(this.#plan.count > 1 ? { ...where, sharing } : where);
      this.#listening.add(thread);
      return address;
    });
    this.#last = turn.catch(ignore);
    return turn;
  }

  /** Keeps one Worker listening until the server closes. Without a `worker` it starts the first. */
  async #keep(address: HostPort, worker?: WorkerThread<News, Request>): Promise<never> {
    for (let due = 0;; worker = undefined) {
      this.#closing.signal.throwIfAborted();
      const started = worker ? Promise.resolve() : this.#listen(worker = this.#spawn(), address);
      const { lost } = worker;
      const cause = await started.then(() => lost, (error) => error);
      this.#listening.delete(worker);
      this.#all.delete(worker);
      this.#closing.signal.throwIfAborted();
      this.#plan.onError(new Error(`Replacing a thread: ${messageOf(cause)}`, { cause }));
      await worker.close();
      await sleepUntil(due, this.#closing.signal);
      due = performance.now() + MIN_LIFETIME_MS;
      this.#replaced++;
    }
  }
}

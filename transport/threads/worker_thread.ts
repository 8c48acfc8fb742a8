import type { HostPort } from "../carriers/address.ts";
import { bridge } from "../carriers/bridge.ts";
import type { Carrier } from "../carriers/carrier.ts";
import type { ListenOptions } from "../carriers/listener.ts";
import { messagePortCarrier } from "../carriers/message_port.ts";
import type { Closable } from "../clients.ts";
import { keepReserve } from "../descriptors.ts";
import { ignore } from "../waiting.ts";
import { Link } from "./link.ts";
import type { Ask, Metric, Prepare, Thread } from "./thread.ts";

type InWorker<News> = Pick<Required<Thread<News>>, "listen" | "metrics" | "hear" | "close"> & {
  prepare(setup: unknown): Promise<void>;
  accept(port: MessagePort, traits: Pick<Carrier, "remoteAddress" | "isSecure">): void;
};

type InOwner<Request> = { ask: Ask<Request>; ended(call: string): void };

/** A thread in a Worker, as its owner sees it. The Worker's module calls {@linkcode runInWorker}. */
export class WorkerThread<News, Request> implements Thread<News> {
  /** Resolves, with the cause, if the Worker ends by itself. */
  readonly lost: Promise<Error>;

  readonly #worker: Worker;
  readonly #link: Link<InWorker<News>>;
  readonly #prepared: Promise<void>;
  readonly #bridges = new Set<Closable>();
  #mayListen = false;

  constructor(module: URL, setup: unknown, ask: Ask<Request>) {
    const { promise, resolve } = Promise.withResolvers<Error>();
    const lose = (cause: Error) => {
      this.#end(cause);
      resolve(cause);
    };
    this.lost = promise;
    this.#worker = new Worker(module, { type: "module" });
    this.#worker.onerror = (event) => {
      event.preventDefault();
      lose(new Error(event.message));
    };
    const ended = (call: string) => lose(new Error(`It called ${call}`));
    this.#link = new Link(this.#worker, { ask, ended } satisfies InOwner<Request>);
    (this.#prepared = this.#link.call("prepare", setup)).catch(ignore);
  }

  async listen(where: ListenOptions): Promise<Required<HostPort>> {
    await this.#prepared;
    this.#mayListen = true;
    return await this.#link.call("listen", where);
  }

  /** A connection cannot move to a Worker, so its bytes do. */
  accept(carrier: Carrier): void {
    keepReserve(); // Its socket stays with this thread.
    const { port1, port2 } = new MessageChannel();
    const { remoteAddress, isSecure } = carrier;
    const bridged = bridge(carrier, messagePortCarrier(port1));
    this.#bridges.add(bridged);
    bridged.closed.then(() => this.#bridges.delete(bridged));
    this.#link.call("accept", port2, { remoteAddress, isSecure }).catch(bridged.destroy);
  }

  metrics(): Promise<readonly Metric[]> {
    return this.#link.call("metrics");
  }

  hear(news: News): Promise<void> {
    return this.#link.call("hear", news);
  }

  async close(): Promise<void> {
    // One that has yet to listen may be stuck in an import.
    if (this.#mayListen) await this.#link.call("close").catch(ignore); // It has gone.
    await Promise.all([...this.#bridges].map(({ closed }) => closed));
    this.#end(new Error("The server is closing"));
  }

  #end(cause: Error): void {
    this.#worker.terminate();
    this.#link.fail(cause);
    for (const bridged of this.#bridges) bridged.destroy();
  }
}

/** Makes this Worker a thread of its owner's server. */
export function runInWorker<Setup, News, Request>(prepare: Prepare<Setup, News, Request>): void {
  // News that comes while it prepares waits its turn on this.
  let thread: Promise<Thread<News>>;
  const ours: InWorker<News> = {
    async prepare(setup: Setup) {
      await (thread = Promise.try(prepare, setup, (request) => link.call("ask", request)));
    },
    listen: async (where) => await (await thread).listen(where),
    accept: async (port, traits) =>
      (await thread).accept(Object.assign(messagePortCarrier(port), traits)),
    metrics: async () => await (await thread).metrics(),
    hear: async (news) => await (await thread).hear?.(news),
    close: async () => await (await thread).close(),
  };
  const link: Link<InOwner<Request>> = new Link(self as unknown as Worker, ours);
  // Here these end only the Worker, and tell nobody.
  const [{ exit }, close] = [Deno, self.close.bind(self)];
  Deno.exit = (code = 0) => (link.call("ended", `Deno.exit(${code})`), exit(code));
  self.close = () => (link.call("ended", "close()"), close());
}

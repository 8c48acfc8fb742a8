import type { ConfigSource } from "../conf/config_provider.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import type { WebSocketHandler, WebSocketOptions } from "../transport/carriers/upgrade.ts";
import { type ErrorListener, guarded } from "../transport/failures.ts";
import type { SecurityOptions } from "../transport/transport_context.ts";
import type { TransportServer } from "../transport/transport_server.ts";
import type { WaitOptions } from "../transport/waiting.ts";
import { defaultPort } from "./default_port.ts";
import { Registry } from "./registry.ts";
import { ShuffleHandler } from "./shuffle_handler.ts";

/** Options of {@linkcode ShuffleService.start}. */
export interface ShuffleServiceOptions extends Pick<SecurityOptions, "secret"> {
  /** The address that executors know this machine by. */
  hostname: string;
  /** The default is `spark.shuffle.service.port`, or else 7337. */
  port?: number;
  /** The directories that executors write under. Nothing outside them is read or deleted. */
  roots: readonly string[];
  /** Where registrations are kept. The default is `flintwire-shuffle-state` in the root that has one, else the first. */
  state?: string;
  /** Settings, under Spark's keys for the module `shuffle`. */
  conf?: ConfigSource;
  /** Hears of damaged state and of peers' bad bytes. The default logs them. */
  onError?: ErrorListener;
}

/** What a shuffle service has done since its start, and what it holds now. */
export interface ShuffleMetrics {
  /** Blocks read for clients. */
  readonly blocks: number;
  /** Their size. */
  readonly bytes: number;
  /** Blocks that could not be read. */
  readonly failures: number;
  /** Executors that are registered. */
  readonly executors: number;
  /** Lists of blocks that are open and not yet fetched to their end. */
  readonly openStreams: number;
  /** Map outputs in the cache. */
  readonly openOutputs: number;
  /** Open connections. */
  readonly connections: number;
}

/** Spark's external shuffle service, on this thread. See docs/shuffle.md. Deno only. */
export class ShuffleService implements AsyncDisposable {
  readonly #server: TransportServer;
  readonly #handler: ShuffleHandler;
  readonly #registry: Registry;

  /** Checks the roots, loads the registrations, and then listens. */
  static async start(options: ShuffleServiceOptions): Promise<ShuffleService> {
    const { hostname, secret } = options;
    if (!hostname || !options.roots?.length) {
      throw new TypeError("Cannot start a shuffle service without a hostname and a root");
    }
    const conf = new TransportConf("shuffle", options.conf);
    const [port, onError] = [options.port ?? defaultPort(conf), guarded(options.onError)];
    await using starting = new AsyncDisposableStack();
    const registry = starting.use(
      await Registry.open(options, {
        tell: (news) => handler.hear(news),
        onError: (error) => onError(error, { address: hostname }),
      }),
    );
    const handler: ShuffleHandler = new ShuffleHandler(
      registry.executors,
      (request) => registry.answer(request),
    );
    const server = await handler.listen(conf, { hostname, port }, { secret, onError });
    starting.move();
    return new ShuffleService(server, handler, registry);
  }

  private constructor(server: TransportServer, handler: ShuffleHandler, registry: Registry) {
    this.#server = server;
    this.#handler = handler;
    this.#registry = registry;
  }

  /** The address that it listens on. */
  get hostname(): string {
    return this.#server.hostname;
  }

  /** The port that it listens on. */
  get port(): number {
    return this.#server.port;
  }

  /** The figures as they are now. */
  get metrics(): ShuffleMetrics {
    return {
      ...this.#handler.metrics,
      connections: this.#server.connectionCount,
    };
  }

  /** Lets clients in by WebSocket too. What `authenticate` gives must be an application id. */
  webSocketHandler(options?: WebSocketOptions): WebSocketHandler {
    return this.#server.webSocketHandler(options);
  }

  /** Stops once the requests under way are answered. The registrations stay on disk. */
  async close(options?: WaitOptions): Promise<void> {
    await this.#server.close(options);
    await this.#registry[Symbol.asyncDispose]();
    this.#handler.closeFiles();
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

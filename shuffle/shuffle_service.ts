import type { ConfigSource } from "../conf/config_provider.ts";
import { int, readSetting } from "../conf/setting.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import type { WebSocketHandler, WebSocketOptions } from "../transport/carriers/upgrade.ts";
import { messageOf } from "../transport/errors.ts";
import { type ErrorListener, guarded } from "../transport/failures.ts";
import { type SecurityOptions, TransportContext } from "../transport/transport_context.ts";
import type { TransportServer } from "../transport/transport_server.ts";
import type { WaitOptions } from "../transport/waiting.ts";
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

const PRUNE_EVERY_MS = 60_000;

/** Spark's external shuffle service. See docs/shuffle.md. Deno only. */
export class ShuffleService implements AsyncDisposable {
  readonly #server: TransportServer;
  readonly #handler: ShuffleHandler;
  readonly #registry: Registry;
  readonly #pruning: ReturnType<typeof setInterval>;

  /** Checks the roots, loads the registrations, and then listens. */
  static async start(options: ShuffleServiceOptions): Promise<ShuffleService> {
    const { hostname, secret } = options;
    if (!hostname || !options.roots?.length) {
      throw new TypeError("Cannot start a shuffle service without a hostname and a root");
    }
    const conf = new TransportConf("shuffle", options.conf);
    const port = options.port ?? readSetting(conf, "spark.shuffle.service.port", int(0, 65535)) ??
      7337;
    const [roots, onError] = [options.roots.map(checkRoot), guarded(options.onError)];
    const state = options.state ?? defaultState(roots);
    const registry = new Registry(roots, state, (error) => onError(error, { address: hostname }));
    await registry.prune();
    const handler = new ShuffleHandler(registry);
    const context = new TransportContext(conf, handler, {
      secret,
      onError,
      closeIdleConnections: true,
    });
    return new ShuffleService(await context.createServer({ hostname, port }), handler, registry);
  }

  private constructor(server: TransportServer, handler: ShuffleHandler, registry: Registry) {
    this.#server = server;
    this.#handler = handler;
    this.#registry = registry;
    this.#pruning = setInterval(() => registry.prune(), PRUNE_EVERY_MS);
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
      ...this.#handler.served,
      executors: this.#registry.size,
      openStreams: this.#handler.streamManager.chunkStreamCount,
      openOutputs: this.#handler.outputs.size,
      connections: this.#server.connectionCount,
    };
  }

  /** Lets clients in by WebSocket too. What `authenticate` gives must be an application id. */
  webSocketHandler(options?: WebSocketOptions): WebSocketHandler {
    return this.#server.webSocketHandler(options);
  }

  /** Stops once the requests under way are answered. The registrations stay on disk. */
  async close(options?: WaitOptions): Promise<void> {
    clearInterval(this.#pruning);
    await this.#server.close(options);
    await this.#registry.idle();
    this.#handler.outputs.clear();
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Wherever it already is, so that adding or reordering roots loses no registration. */
function defaultState(roots: readonly string[]): string {
  const name = "flintwire-shuffle-state";
  const holdsIt = (root: string) => Deno.readDirSync(root).some((entry) => entry.name === name);
  const holders = [...new Set(roots)].filter(holdsIt);
  if (holders.length > 1) {
    throw new Error(`Cannot choose the state: ${holders.join(" and ")} each have a ${name}`);
  }
  return `${holders[0] ?? roots[0]}/${name}`;
}

/** The real path of a directory that we can list. */
export function checkRoot(root: string): string {
  try {
    Deno.readDirSync(root).next();
    return Deno.realPathSync(root);
  } catch (cause) {
    throw new TypeError(`Cannot use ${root} as a root: ${messageOf(cause).split(":")[0]}`, {
      cause,
    });
  }
}

import type { ConfigSource } from "../conf/config_provider.ts";
import { RpcConf } from "../conf/rpc_conf.ts";
import { type Address, formatHostPort, splitStreamUrl } from "../transport/carriers/address.ts";
import type { Carrier } from "../transport/carriers/carrier.ts";
import { type ListenOptions, TcpListener } from "../transport/carriers/listener.ts";
import type { WebSocketHandler, WebSocketOptions } from "../transport/carriers/upgrade.ts";
import type { Token } from "../transport/carriers/websocket.ts";
import { Clients } from "../transport/clients.ts";
import { ROOMY } from "../transport/connection/limits.ts";
import type { ByteStream } from "../transport/connection/raw_body.ts";
import { StreamManager } from "../transport/stream_manager.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import { type SecurityOptions, TransportContext } from "../transport/transport_context.ts";
import type { WaitOptions } from "../transport/waiting.ts";
import { FileServer } from "./file_server.ts";
import { RpcClient, type RpcClientOptions } from "./rpc_client.ts";

/** Options of {@linkcode RpcEnv.create}. Without a `port` it does not listen. */
export interface RpcEnvOptions extends RpcClientOptions, ListenOptions, SecurityOptions {
  /** Settings, under Spark's keys. */
  conf?: ConfigSource;
}

/** How the hook sees a download. */
const DOWNLOAD = { endpoint: "file-server", method: "open", metadata: undefined };

/**
 * Named endpoints, and typed references to those of others. Spark's `NettyRpcEnv`.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * const math = { add: (a: number, b: number) => a + b };
 * await using server = await RpcEnv.create({ port: 0 });
 * server.setupEndpoint("math", math);
 *
 * await using client = await RpcEnv.create();
 * const remote = await client.setupEndpointRef<typeof math>(`spark://math@127.0.0.1:${server.port}`);
 * assertEquals(await remote.add(1, 2), 3);
 * ```
 */
export class RpcEnv extends RpcClient {
  /** Its settings. */
  readonly conf: RpcConf;
  /** The files that it serves. */
  readonly fileServer: FileServer;

  readonly #context: TransportContext;
  readonly #downloads: TransportContext;
  readonly #accepted: Clients<TransportClient>;
  readonly #listener: TcpListener | undefined;

  /** Makes an environment. With a `port`, which may be 0, it listens on TCP, which needs Deno. */
  static override create(options: RpcEnvOptions = {}): Promise<RpcEnv> {
    return Promise.try(() => new RpcEnv(options));
  }

  private constructor(options: RpcEnvOptions) {
    const conf = new RpcConf(options.conf);
    super(options, conf);
    this.conf = conf;
    const streamManager = new StreamManager();
    const shared = {
      onError: this.onError,
      secret: options.secret,
      appId: options.appId,
      limits: ROOMY,
    };
    const open = streamManager.openStream.bind(streamManager);
    streamManager.openStream = (id, client) =>
      this.intercepted(client, DOWNLOAD, id, () => open(id, client));
    this.fileServer = new FileServer(streamManager, () => this.address);
    this.#context = new TransportContext(
      this.conf.transport,
      { ...this.handler, streamManager },
      shared,
    );
    this.#downloads = new TransportContext(this.conf.files, {}, shared);
    this.#accepted = new Clients(this.#context.gate());
    this.#listener = options.port === undefined ? undefined : new TcpListener({
      ...this.#context.listening(options),
      onCarrier: (carrier) => this.#accepted.accept(carrier),
      onError: (error) => this.onError(error, { address: this.address }),
    });
  }

  /** The port that it listens on, or 0 if it only dials. */
  get port(): number {
    return this.#listener?.port ?? 0;
  }

  /** Its `spark://HOST:PORT`. */
  get address(): string {
    if (!this.#listener) throw new TypeError("This environment has no address: give it a port");
    return `spark://${formatHostPort(this.#listener)}`;
  }

  /** How many clients are connected to it. */
  get connectionCount(): number {
    return this.#accepted.all.size;
  }

  /** Serves its endpoints to WebSocket clients, from `Deno.serve` or a Worker's `fetch`. */
  webSocketHandler(options?: WebSocketOptions): WebSocketHandler {
    return this.#accepted.webSocketHandler(options);
  }

  /** Serves its endpoints over any carrier, such as a message port. An `identity` vouches for it. */
  accept(carrier: Carrier, { identity }: { identity?: unknown } = {}): void {
    this.checkOpen();
    this.#accepted.accept(carrier, identity);
  }

  /** Downloads a `spark://HOST:PORT/files/NAME` URL, on a connection of its own. */
  async openChannel(url: string | URL, options?: WaitOptions): Promise<ByteStream> {
    this.checkOpen();
    const [peer, streamId] = splitStreamUrl(`${url}`);
    const client = await this.#downloads.createClient(peer, options);
    try {
      const download = await client.stream(streamId, options);
      client.connection.body!.ended.then(() => client.close());
      return download;
    } catch (error) {
      client.destroy();
      throw error;
    }
  }

  /** @internal */
  protected override get onlyDials(): boolean {
    return !this.#listener;
  }

  /** @internal */
  protected override stopAccepting(options?: WaitOptions): Promise<unknown> {
    return Promise.all([this.#listener?.close(), this.#accepted.close(options)]);
  }

  /** @internal */
  protected override connect(
    address: Address,
    token: Token | undefined,
    signal: AbortSignal,
  ): Promise<TransportClient> {
    return this.#context.createClient(address, { token, signal });
  }
}

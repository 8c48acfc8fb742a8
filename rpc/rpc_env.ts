import type { ConfigSource } from "../conf/config_provider.ts";
import { RpcConf } from "../conf/rpc_conf.ts";
import { type Address, formatHostPort, isCarrier, keyOf } from "../transport/carriers/address.ts";
import { splitStreamUrl } from "../transport/carriers/address.ts";
import type { Carrier } from "../transport/carriers/carrier.ts";
import type { DialOptions } from "../transport/carriers/dial.ts";
import { type ListenOptions, TcpListener } from "../transport/carriers/listener.ts";
import type { WebSocketHandler, WebSocketOptions } from "../transport/carriers/upgrade.ts";
import type { Token } from "../transport/carriers/websocket.ts";
import { Clients } from "../transport/clients.ts";
import type { ByteStream } from "../transport/connection/raw_body.ts";
import { ConnectionError } from "../transport/errors.ts";
import { type ErrorListener, guarded } from "../transport/failures.ts";
import { StreamManager } from "../transport/stream_manager.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import { TransportContext } from "../transport/transport_context.ts";
import type { WaitOptions } from "../transport/waiting.ts";
import { Dispatcher, notFound } from "./dispatcher.ts";
import { FileServer } from "./file_server.ts";
import { createReference } from "./reference.ts";
import { Route } from "./route.ts";
import { Session } from "./session.ts";
import type { AnyEndpoint, EndpointOptions, Interceptor, Peer, Remote } from "./types.ts";

/** Options of {@linkcode RpcEnv.create}. Without a `port` it does not listen. */
export interface RpcEnvOptions extends ListenOptions {
  /** Settings, under Spark's keys. */
  conf?: ConfigSource;
  /** Runs around every call, made or served: for authorization, logging and tracing. */
  intercept?: Interceptor;
  /** Hears of the errors that callers are not shown. The default logs them. */
  onError?: ErrorListener;
  /** What to show to WebSocket servers, unless a reference has a token of its own. */
  token?: Token;
}

/** Options of {@linkcode RpcEnv.setupEndpointRef}. */
export interface EndpointRefOptions extends DialOptions {
  /** The endpoint, if the address does not name it. */
  name?: string;
}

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
export class RpcEnv implements AsyncDisposable {
  /** Its settings. */
  readonly conf: RpcConf;
  /** The files that it serves. */
  readonly fileServer: FileServer;

  readonly #token: Token | undefined;
  readonly #dispatcher: Dispatcher;
  readonly #context: TransportContext;
  readonly #accepted: Clients<TransportClient>;
  readonly #listener: TcpListener | undefined;
  readonly #sessions = new Map<TransportClient, Session>();
  /** By address and then by token, since each token is another identity. */
  readonly #routes = new Map<string | Carrier, Map<Token | undefined, Route>>();
  /** Made on the first dial: a Worker allows none outside a request. */
  #dialling: AbortController | undefined;
  #closed: Promise<void> | undefined;

  /** Makes an environment. With a `port`, which may be 0, it listens on TCP, which needs Deno. */
  static create(options: RpcEnvOptions = {}): Promise<RpcEnv> {
    return Promise.try(() => new RpcEnv(options));
  }

  private constructor({ hostname, port, conf, intercept, token, ...options }: RpcEnvOptions) {
    const onError = guarded(options.onError);
    const streamManager = new StreamManager();
    const sessions = this.#sessions;
    this.conf = new RpcConf(conf);
    this.fileServer = new FileServer(streamManager, () => this.address);
    this.#token = token;
    this.#dispatcher = new Dispatcher(intercept, onError);
    this.#context = new TransportContext(this.conf.transport, {
      streamManager,
      receive: (body, client) => sessions.get(client)!.receive(body, false),
      receiveOneWay: (body, client) => sessions.get(client)!.receive(body, true),
      channelActive: (client) => {
        const session = new Session(client, this.conf, this.#dispatcher);
        sessions.set(client, session);
        this.#dispatcher.announce((hooks) => hooks.onConnected?.(session.peer));
      },
      channelInactive: (client, error) => {
        const { peer } = sessions.get(client)!;
        sessions.delete(client);
        this.#dispatcher.announce((hooks) => hooks.onDisconnected?.(peer, error));
      },
    }, { onError });
    this.#accepted = new Clients(this.#context.opener(), onError);
    const { backLog, enableTcpKeepAlive: keepAlive } = this.conf.transport;
    this.#listener = port === undefined ? undefined : new TcpListener({
      ...{ hostname, port, backLog, keepAlive },
      onCarrier: (carrier) => this.#accepted.accept(carrier),
      onError: (error) => onError(error, { address: this.address }),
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

  /** The other ends of its connections, in both directions. */
  get peers(): Peer[] {
    return [...this.#sessions.values()].map(({ peer }) => peer);
  }

  /** Lets peers call the methods of `endpoint`: its own functions, and those of its classes. */
  setupEndpoint<T extends object>(
    name: string,
    endpoint: T,
    options: EndpointOptions<T> = {},
  ): void {
    this.#checkOpen();
    this.#dispatcher.add(name, endpoint, options as EndpointOptions);
  }

  /** Takes no more calls for an endpoint, and runs its `onStop` when those under way are done. */
  stopEndpoint(name: string, options?: WaitOptions): Promise<void> {
    return this.#dispatcher.remove(name, options);
  }

  /**
   * Connects, checks that the endpoint exists, and gives a reference to it. The address is
   * `spark://NAME@HOST:PORT` or `ws://NAME@HOST/PATH`, or any other with a `name`.
   */
  async setupEndpointRef<T = AnyEndpoint>(
    address: Address,
    options: EndpointRefOptions = {},
  ): Promise<Remote<T>> {
    this.#checkOpen();
    const { name = endpointIn(address), token = this.#token, signal } = options;
    const route = this.#routeTo(address, token);
    const limits = { signal, timeoutMs: options.timeoutMs ?? this.conf.lookupTimeoutMs };
    if (!await route.use(limits, ({ spark }, rest) => spark.exists(name, rest))) {
      throw notFound(name);
    }
    const { intercept } = this.#dispatcher;
    return createReference({ route, name, conf: this.conf, intercept, options: {} });
  }

  /** Serves its endpoints to WebSocket clients, from `Deno.serve` or a Worker's `fetch`. */
  webSocketHandler(options?: WebSocketOptions): WebSocketHandler {
    return this.#accepted.webSocketHandler(options);
  }

  /** Serves its endpoints over any carrier, such as a message port. */
  accept(carrier: Carrier, { identity }: { identity?: unknown } = {}): void {
    this.#checkOpen();
    this.#accepted.accept(carrier, identity);
  }

  /** Downloads a `spark://HOST:PORT/files/NAME` URL, on a connection of its own. */
  async openChannel(url: string | URL, options?: WaitOptions): Promise<ByteStream> {
    this.#checkOpen();
    const [peer, streamId] = splitStreamUrl(`${url}`);
    const { onError } = this.#dispatcher;
    const context = new TransportContext(this.conf.files, {}, { onError });
    const client = await context.createClient(peer, options);
    try {
      const download = await client.stream(streamId, options);
      client.connection.body!.ended.then(() => client.close());
      return download;
    } catch (error) {
      client.destroy();
      throw error;
    }
  }

  /** Lets the calls under way finish, ends the streams, and stops the endpoints. */
  close(options?: WaitOptions): Promise<void> {
    return this.#closed ??= (async () => {
      this.#dialling?.abort(closedError());
      const clients = [...this.#sessions.keys()];
      await Promise.all([
        this.#listener?.close(),
        this.#accepted.close(options),
        ...clients.map((client) => client.close(options)),
      ]);
      await Promise.all(this.#dispatcher.names.map((name) => this.stopEndpoint(name, options)));
    })();
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #routeTo(address: Address, token: Token | undefined): Route {
    const key = isCarrier(address) ? address : keyOf(address);
    const routes = this.#routes.get(key) ?? new Map<Token | undefined, Route>();
    const known = routes.get(token);
    if (known) return known;

    const { signal } = this.#dialling ??= new AbortController();
    const open = async () => {
      const client = await this.#context.createClient(address, { token, signal });
      if (isCarrier(address)) client.closed.then(() => this.#routes.delete(address));
      const session = this.#sessions.get(client);
      if (!session) throw client.connection.closedError();
      return session.greet().catch((error) => {
        client.destroy();
        throw error;
      });
    };
    // A peer can reach the endpoints of a process that only dials just while that is connected.
    const isEager = () => !this.#listener && this.#dispatcher.names.length > 0;
    const route = new Route(open, isCarrier(address) ? undefined : { signal, isEager });
    this.#routes.set(key, routes.set(token, route));
    return route;
  }

  #checkOpen(): void {
    if (this.#closed) throw closedError();
  }
}

function endpointIn(address: Address): string {
  const name = URL.parse(`${address}`)?.username;
  if (name) return decodeURIComponent(name);
  throw new TypeError("Cannot tell the endpoint: use spark://NAME@HOST:PORT, or the option name");
}

function closedError(): ConnectionError {
  return new ConnectionError("The RpcEnv is closed");
}

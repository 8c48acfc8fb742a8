import { MAX_FRAME_BYTES, NETWORK_TIMEOUT_MS, PING_INTERVAL_MS } from "../conf/defaults.ts";
import type { CallSettings } from "../conf/rpc_conf.ts";
import type { CallHead } from "../protocol/typed/messages.ts";
import { type Address, isCarrier, keyOf, toTarget, urlOf } from "../transport/carriers/address.ts";
import type { Carrier } from "../transport/carriers/carrier.ts";
import type { DialOptions } from "../transport/carriers/dial.ts";
import { dialWebSocket, type Token } from "../transport/carriers/websocket.ts";
import { ROOMY } from "../transport/connection/limits.ts";
import { ConnectionError } from "../transport/errors.ts";
import { type ErrorListener, guarded } from "../transport/failures.ts";
import type { RpcHandler } from "../transport/rpc_handler.ts";
import { TransportClient } from "../transport/transport_client.ts";
import { type WaitOptions, within } from "../transport/waiting.ts";
import { Dispatcher, notFound } from "./dispatcher.ts";
import { IncomingCall } from "./incoming_calls.ts";
import { createReference } from "./reference.ts";
import { Route } from "./route.ts";
import { Session } from "./session.ts";
import type { AnyEndpoint, EndpointOptions, Interceptor, Peer, Remote } from "./types.ts";

/** Options of {@linkcode RpcClient.create}. */
export interface RpcClientOptions {
  /** Runs around every call, made or served: for authorization, logging and tracing. */
  intercept?: Interceptor;
  /** Hears of the errors that callers are not shown. The default logs them. */
  onError?: ErrorListener;
  /** What to show to WebSocket servers, unless a reference has a token of its own. */
  token?: Token;
}

/** Options of {@linkcode RpcClient.setupEndpointRef}. */
export interface EndpointRefOptions extends DialOptions {
  /** The endpoint, if the address does not name it. */
  name?: string;
}

const DEFAULTS: CallSettings = {
  askTimeoutMs: NETWORK_TIMEOUT_MS,
  lookupTimeoutMs: NETWORK_TIMEOUT_MS,
  pingIntervalMs: PING_INTERVAL_MS,
  transport: { connectionTimeoutMs: NETWORK_TIMEOUT_MS, maxFrameBytes: MAX_FRAME_BYTES },
};

/**
 * The part of `RpcEnv` that a page needs, for a smaller bundle. It dials WebSockets and carriers,
 * and offers endpoints to whom it has dialled. It has no TCP, files, settings or secrets.
 */
export class RpcClient implements AsyncDisposable {
  /** @internal */
  protected readonly handler: RpcHandler;
  /** @internal */
  protected readonly onError: ErrorListener;
  readonly #conf: CallSettings;
  readonly #token: Token | undefined;
  readonly #dispatcher: Dispatcher;
  readonly #sessions = new Map<TransportClient, Session>();
  /** By address and then by token, since each token is another identity. */
  readonly #routes = new Map<string | Carrier, Map<Token | undefined, Route>>();
  /** Made on the first dial: a Worker allows none outside a request. */
  #dialling: AbortController | undefined;
  #closed: Promise<void> | undefined;

  /** Makes a client. It connects when it is first asked for a reference. */
  static create(options: RpcClientOptions = {}): Promise<RpcClient> {
    return Promise.resolve(new RpcClient(options));
  }

  /** @internal */
  protected constructor(
    { intercept, token, onError }: RpcClientOptions,
    conf: CallSettings = DEFAULTS,
  ) {
    const sessions = this.#sessions;
    this.#conf = conf;
    this.onError = guarded(onError);
    this.#token = token;
    this.#dispatcher = new Dispatcher(intercept, this.onError);
    this.handler = {
      receive: (body, client) => sessions.get(client)!.receive(body, false),
      receiveOneWay: (body, client) => sessions.get(client)!.receive(body, true),
      channelActive: (client) => {
        const session = new Session(client, this.#conf, this.#dispatcher);
        sessions.set(client, session);
        this.#dispatcher.announce((hooks) => hooks.onConnected?.(session.peer));
      },
      channelInactive: (client, error) => {
        const { peer } = sessions.get(client)!;
        sessions.delete(client);
        this.#dispatcher.announce((hooks) => hooks.onDisconnected?.(peer, error));
      },
    };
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
    this.checkOpen();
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
    this.checkOpen();
    const { name = endpointIn(address), token = this.#token, signal } = options;
    const route = this.#routeTo(address, token);
    const limits = { signal, timeoutMs: options.timeoutMs ?? this.#conf.lookupTimeoutMs };
    if (!await route.use(limits, ({ spark }, rest) => spark.exists(name, rest))) {
      throw notFound(name);
    }
    const { intercept } = this.#dispatcher;
    return createReference({ route, name, conf: this.#conf, intercept, options: {} });
  }

  /** Lets the calls under way finish, ends the streams, and stops the endpoints. */
  close(options?: WaitOptions): Promise<void> {
    return this.#closed ??= (async () => {
      this.#dialling?.abort(closedError());
      const closing = [...this.#sessions.keys()].map((client) => client.close(options));
      await Promise.all([this.stopAccepting(options), ...closing]);
      await Promise.all(this.#dispatcher.names.map((name) => this.stopEndpoint(name, options)));
    })();
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  protected get onlyDials(): boolean {
    return true;
  }

  /** @internal */
  protected stopAccepting(_options?: WaitOptions): Promise<unknown> | void {}

  /** @internal */
  protected async connect(
    address: Address,
    token: Token | undefined,
    signal: AbortSignal,
  ): Promise<TransportClient> {
    const conf = this.#conf.transport;
    const to = isCarrier(address) ? address : toTarget(address);
    if ("port" in to && !(to instanceof URL)) throw new TypeError("Cannot dial TCP: use RpcEnv");
    const limits = { signal, timeoutMs: conf.connectionTimeoutMs };
    const carrier = to instanceof URL
      ? await within("Connecting", limits, (signal) => dialWebSocket(to, token, signal))
      : to as Carrier;
    const { handler, onError } = this;
    return new TransportClient({ carrier }, {
      conf,
      handler,
      onError,
      closeIdle: false,
      limits: ROOMY,
    });
  }

  /** @internal Runs something that a peer has asked for through the hook, as if it were a call. */
  protected intercepted<T>(client: TransportClient, head: CallHead, arg: unknown, run: () => T): T {
    const { intercept } = this.#dispatcher;
    if (!intercept) return run();
    const call = new IncomingCall(0, head, this.#sessions.get(client)!.peer);
    call.args.push(arg);
    return intercept(call, () => Promise.try(run)) as T;
  }

  /** @internal */
  protected checkOpen(): void {
    if (this.#closed) throw closedError();
  }

  #routeTo(address: Address, token: Token | undefined): Route {
    const key = isCarrier(address) ? address : keyOf(address);
    const routes = this.#routes.get(key) ?? new Map<Token | undefined, Route>();
    const known = routes.get(token);
    if (known) return known;

    const { signal } = this.#dialling ??= new AbortController();
    const open = async () => {
      const client = await this.connect(address, token, signal);
      if (isCarrier(address)) client.closed.then(() => this.#routes.delete(address));
      const session = this.#sessions.get(client);
      if (!session) throw client.connection.closedError();
      return session.greet().catch((error) => {
        client.destroy();
        throw error;
      });
    };
    // A peer can reach the endpoints of a process that only dials just while that is connected.
    const isEager = () => this.onlyDials && this.#dispatcher.names.length > 0;
    const route = new Route(open, isCarrier(address) ? undefined : { signal, isEager });
    this.#routes.set(key, routes.set(token, route));
    return route;
  }
}

function endpointIn(address: Address): string {
  const name = urlOf(address)?.username;
  if (name) return decodeURIComponent(name);
  throw new TypeError("Cannot tell the endpoint: use spark://NAME@HOST:PORT, or the option name");
}

function closedError(): ConnectionError {
  return new ConnectionError("The RpcEnv is closed");
}

import { JobConf } from "../../conf/job_conf.ts";
import type { Secret, SecurityConf } from "../../conf/security_conf.ts";
import { classesOf } from "../../protocol/job/classes.ts";
import { Kryo } from "../../protocol/job/kryo.ts";
import type { ListenOptions } from "../../transport/carriers/listener.ts";
import type { WebSocketHandler, WebSocketOptions } from "../../transport/carriers/upgrade.ts";
import { type ErrorListener, guarded } from "../../transport/failures.ts";
import { Server } from "../../transport/server.ts";
import { type WaitOptions, within } from "../../transport/waiting.ts";
import { acceptJobPeer, jobSecurity } from "../job_handshake.ts";
import type { JobRpc } from "../job_rpc.ts";
import { type DriverOptions, planDriver } from "./driver_options.ts";
import { DriverProtocol, User } from "./driver_protocol.ts";

/** Options of {@linkcode RemoteDriver.create}. */
export interface RemoteDriverOptions extends DriverOptions, ListenOptions, WaitOptions {
  /** What clients must know, if `conf` does not give it. Without one, anyone may attach. */
  secret?: Secret;
  /** The classes that its clients speak. The default is `hive3`. */
  dialect?: "hive2" | "hive3";
  /** Hears of failed handshakes and of clients' bad bytes. The default logs them. */
  onError?: ErrorListener;
}

/** A driver that runs in this process, and that any number of clients attach to. Deno only. */
export class RemoteDriver implements AsyncDisposable {
  /** Resolves when it has stopped, by {@linkcode close} or by a client's `stop`. */
  readonly closed: Promise<void>;

  readonly #server: Server<JobRpc>;
  readonly #stop = Promise.withResolvers<void>();

  /** Loads the job module in an executor, and then listens: by default on a free loopback port. */
  static async create(options: RemoteDriverOptions): Promise<RemoteDriver> {
    const security = jobSecurity(new JobConf(options.conf), options.secret);
    const driver = new DriverProtocol(planDriver(options));
    try {
      await within("Loading the jobs", options, () => driver.ready);
      return new RemoteDriver(driver, security, options);
    } catch (error) {
      await driver.close();
      throw error;
    }
  }

  private constructor(
    driver: DriverProtocol,
    security: SecurityConf,
    options: RemoteDriverOptions,
  ) {
    const { conf, dispatcher } = driver;
    const { hostname, port, dialect = "hive3" } = options;
    const onError = guarded(options.onError);
    const link = { conf, dispatcher, onError, kryo: new Kryo(classesOf(dialect)) };
    const secretOf = (appId: string) => security.isAuthenticated ? security.secretFor(appId) : "";
    this.#server = new Server({ hostname, port, keepAlive: true, tls: security.serverTls() }, {
      onError,
      needsTls: () => security.isEncrypted,
      // A page must hold no secret, so whom `authenticate` has let in needs none.
      open: (carrier, { identity: user, ...admission }) =>
        user === undefined
          ? acceptJobPeer(carrier, secretOf, { ...link, ...admission })
          : acceptJobPeer(carrier, () => "", { ...link, ...admission, identity: new User(user) }),
    });
    this.closed = Promise.race([driver.endRequested, this.#stop.promise]).then(async () => {
      await Promise.all([driver.close(), this.#server.close()]);
    });
  }

  /** The address that it listens on. */
  get hostname(): string {
    return this.#server.hostname;
  }

  /** The port that it listens on. */
  get port(): number {
    return this.#server.port;
  }

  /** How many clients are connected to it. */
  get connectionCount(): number {
    return this.#server.connectionCount;
  }

  /**
   * Lets clients attach by WebSocket. Those that `authenticate` lets in need no secret, and their
   * jobs get its result as `identity`. They cannot stop the driver, or add modules or files.
   */
  webSocketHandler(options?: WebSocketOptions): WebSocketHandler {
    return this.#server.webSocketHandler(options);
  }

  /** Fails the unfinished jobs, disconnects the clients, and ends the executors. */
  close(): Promise<void> {
    this.#stop.resolve();
    return this.closed;
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

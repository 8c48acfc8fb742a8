import type { ConfigSource } from "../conf/config_provider.ts";
import { JobConf } from "../conf/job_conf.ts";
import { classesOf } from "../protocol/job/classes.ts";
import { Kryo, type KryoObject } from "../protocol/job/kryo.ts";
import { encodeValue } from "../protocol/value/encode.ts";
import { type Address, urlOf } from "../transport/carriers/address.ts";
import type { DialOptions } from "../transport/carriers/dial.ts";
import { ConnectionError, RpcError } from "../transport/errors.ts";
import { type ErrorListener, guarded } from "../transport/failures.ts";
import { ignore, type WaitOptions, within } from "../transport/waiting.ts";
import { ClientProtocol, decodeResult, URGENT } from "./client_protocol.ts";
import { toJobError } from "./job_error.ts";
import type { JobHandle } from "./job_handle.ts";
import { dialJobPeer, jobSecurity } from "./job_handshake.ts";
import type { JobRpc, JobRpcOptions } from "./job_rpc.ts";
import type { AnyJobs, JobArguments, JobName, JobOutput } from "./job_types.ts";
import type { Launched } from "./launch/call_back.ts";
import { type EmbeddedDriverOptions, launchEmbeddedDriver } from "./launch/embedded_driver.ts";
import { type HiveDriverOptions, launchHiveDriver } from "./launch/hive_driver.ts";

/** What every way of getting a client takes. */
export interface ClientOptions extends WaitOptions {
  /** Hears of events for unknown jobs and of the driver's bad bytes. The default logs them. */
  onError?: ErrorListener;
}

/** Options of {@linkcode SparkClient.connect}. */
export interface ConnectOptions extends ClientOptions, DialOptions {
  /** The driver's secret, if it has one and `conf` does not give it. */
  secret?: string;
  /** Who we are, to a driver that has a secret for each application. */
  appId?: string;
  /** Settings, under Hive's keys. */
  conf?: ConfigSource;
  /** The classes that the driver speaks. The default is `hive3`. */
  dialect?: "hive2" | "hive3";
}

/** Options of {@linkcode SparkClient.submit}. */
export interface SubmitOptions {
  /** Cancels the job. */
  signal?: AbortSignal;
  /** Fails the job, unrun, if no executor is free for this long. By default it waits. */
  queueTimeoutMs?: number;
}

/**
 * Runs jobs on a driver. `Jobs` is the type of the job module, which types every name, input and
 * result. See docs/jobs.md.
 */
export class SparkClient<Jobs = AnyJobs> implements AsyncDisposable {
  readonly #rpc: JobRpc;
  readonly #conf: JobConf;
  readonly #protocol: ClientProtocol;
  readonly #driver: Launched | undefined;
  #isClosing = false;

  /** Launches a driver of its own as a child process, which ends with this client. Deno only. */
  static start<Jobs = AnyJobs>(
    options: EmbeddedDriverOptions & ClientOptions,
  ): Promise<SparkClient<Jobs>> {
    return SparkClient.#open(options, "hive3", (link) => launchEmbeddedDriver(options, link));
  }

  /** Launches Hive's own `RemoteDriver` through spark-submit. It runs the stock jobs only. */
  static startHive(options: HiveDriverOptions & ClientOptions): Promise<SparkClient<unknown>> {
    return SparkClient.#open(options, options.dialect, (link) => launchHiveDriver(options, link));
  }

  /** Attaches to a driver that runs on its own. */
  static connect<Jobs = AnyJobs>(
    address: Address,
    options: ConnectOptions = {},
  ): Promise<SparkClient<Jobs>> {
    return SparkClient.#open(options, options.dialect ?? "hive3", async (link) => {
      const security = jobSecurity(
        link.conf,
        options.secret || undefined,
        urlOf(address)?.protocol === "wss:",
      );
      const clientId = options.appId ?? crypto.randomUUID();
      const credentials = { clientId, secret: await security.secretFor(clientId) ?? "" };
      const route = { token: options.token, security };
      return { rpc: await dialJobPeer(address, credentials, { ...link, ...route }) };
    });
  }

  static async #open<Jobs>(
    { conf: settings, onError: listener, signal, timeoutMs }: ConnectOptions,
    dialect: "hive2" | "hive3",
    reach: (link: JobRpcOptions & WaitOptions) => Promise<{ rpc: JobRpc; process?: Launched }>,
  ): Promise<SparkClient<Jobs>> {
    const [conf, onError] = [new JobConf(settings), guarded(listener)];
    const protocol = new ClientProtocol(conf, onError);
    const { dispatcher } = protocol;
    const kryo = new Kryo(classesOf(dialect));
    const { rpc, process } = await reach({ conf, kryo, dispatcher, onError, signal, timeoutMs });
    return new SparkClient(rpc, conf, protocol, process);
  }

  private constructor(rpc: JobRpc, conf: JobConf, protocol: ClientProtocol, driver?: Launched) {
    this.#rpc = rpc;
    this.#conf = conf;
    this.#protocol = protocol;
    this.#driver = driver;
    rpc.closed.then((error) => {
      protocol.failAll(error ?? new ConnectionError("The connection to the driver has closed"));
    });
  }

  /** Resolves once the connection to the driver is gone. */
  get closed(): Promise<ConnectionError | undefined> {
    return this.#rpc.closed;
  }

  /** Starts a job. It never throws: whatever goes wrong fails the handle. */
  submit<Name extends JobName<Jobs>>(
    name: Name,
    ...[input, options = {}]: JobArguments<Jobs[Name], SubmitOptions>
  ): JobHandle<JobOutput<Jobs[Name]>> {
    const { signal, queueTimeoutMs = this.#conf.queueTimeoutMs } = options;
    const handle = this.#protocol.submit<JobOutput<Jobs[Name]>>(
      this.#rpc,
      (id) => this.#moduleJob(id, name, input, { isHeld: true, queueTimeoutMs }),
    );
    if (signal?.aborted) handle.cancel();
    else if (signal) {
      const cancel = () => handle.cancel();
      signal.addEventListener("abort", cancel);
      handle.result.catch(ignore).then(() => signal.removeEventListener("abort", cancel));
    }
    return handle;
  }

  /** Runs a job for its result alone, with less traffic than `submit`. Giving up cancels it. */
  async run<Name extends JobName<Jobs>>(
    name: Name,
    ...[input, options]: JobArguments<Jobs[Name], WaitOptions>
  ): Promise<JobOutput<Jobs[Name]>> {
    const id = crypto.randomUUID();
    const { queueTimeoutMs } = this.#conf;
    const job = this.#moduleJob(id, name, input, { isHeld: false, queueTimeoutMs });
    try {
      return decodeResult(await this.#runSync(job, options)) as JobOutput<Jobs[Name]>;
    } catch (error) {
      if (options) this.#rpc.notify({ $: "CancelJob", id }, URGENT);
      throw error;
    }
  }

  /** Picks up a job by its id, whichever client submitted it, while the driver remembers it. */
  job<Name extends JobName<Jobs> = JobName<Jobs>>(id: string): JobHandle<JobOutput<Jobs[Name]>> {
    checkText(id, "A job's id");
    return this.#protocol.attach(this.#rpc, id);
  }

  /** Cancels a job by its id, whichever client submitted it. */
  async cancel(id: string, options?: WaitOptions): Promise<void> {
    checkText(id, "A job's id");
    await this.#protocol.submitted();
    await this.#rpc.call({ $: "CancelJob", id }, { ...options, ...URGENT });
  }

  /** Loads one more job module, from a place that the driver allows. */
  async addJar(path: string | URL, options?: WaitOptions): Promise<void> {
    await this.#runStock({ $: "AddJarJob", path: `${path}` }, options);
  }

  /** Makes a file, from a place that the driver allows, known to jobs by its base name. */
  async addFile(path: string | URL, options?: WaitOptions): Promise<void> {
    await this.#runStock({ $: "AddFileJob", path: `${path}` }, options);
  }

  /** How many executors the driver has. */
  getExecutorCount(options?: WaitOptions): Promise<number> {
    return this.#runStock({ $: "GetExecutorCountJob" }, options);
  }

  /** How many tasks the driver can run at once. */
  getDefaultParallelism(options?: WaitOptions): Promise<number> {
    return this.#runStock({ $: "GetDefaultParallelismJob" }, options);
  }

  /** Ends the driver, and with it every job, for all its clients. */
  async stop(options: WaitOptions = {}): Promise<void> {
    this.#isClosing = true;
    const { signal, timeoutMs = this.#conf.shutdownTimeoutMs } = options;
    try {
      await within("Stopping the driver", { signal, timeoutMs }, async () => {
        // A driver hangs up in place of a reply.
        await this.#rpc.call({ $: "EndSession" }, URGENT).catch((error) => {
          if (error instanceof RpcError) throw error;
        });
        await Promise.all([this.#rpc.closed, this.#driver?.exited]);
      });
    } catch (error) {
      if (!this.#driver) throw error;
    } finally {
      this.#rpc.destroy();
      await this.#driver?.kill();
    }
  }

  /** Stops a driver that this client launched. From any other it only disconnects. */
  async close(options?: WaitOptions): Promise<void> {
    if (this.#driver) return await this.stop(options);
    this.#isClosing = true;
    await within("Closing", options ?? {}, () => this.#protocol.submitted()).catch(ignore);
    await this.#rpc.close(options);
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #moduleJob(id: string, name: string, input: unknown, fields: object): KryoObject {
    if (this.#isClosing) throw new ConnectionError("The client is closed");
    checkText(name, "A job's name");
    return { $: "ModuleJob", id, name, input: encodeValue(input, "input"), ...fields };
  }

  #runStock<T>(job: KryoObject, options?: WaitOptions): Promise<T> {
    return this.#runSync(job, { timeoutMs: this.#conf.futureTimeoutMs, ...options });
  }

  #runSync<T>(job: KryoObject, options: WaitOptions | undefined): Promise<T> {
    return this.#rpc.call<T>({ $: "SyncJobRequest", job }, options).catch((error) => {
      throw error instanceof RpcError ? toJobError(error) : error;
    });
  }
}

/** A field of the wrong type would fail in the encoder, and close the connection. */
function checkText(value: unknown, what: string): void {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string`);
}

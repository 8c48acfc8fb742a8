import { ConfigError, type ConfigSource, toProvider } from "../../conf/config_provider.ts";
import type { JobConf } from "../../conf/job_conf.ts";
import { encryptionKey } from "../../conf/security_conf.ts";
import { type Address, isCarrier } from "../../transport/carriers/address.ts";
import { isLoopback, LOOPBACK, toHostPort } from "../../transport/carriers/address.ts";
import { ConnectionError } from "../../transport/errors.ts";
import { ignore, type WaitOptions, within } from "../../transport/waiting.ts";
import type { JobCredentials } from "../job_handshake.ts";
import type { SparkProcess } from "../launch/spark_submit.ts";
import { launchDriver, type LaunchedDriver, livyConf, type LivyLaunchOptions } from "./launch.ts";
import { type SqlOptions, type SqlResult, SqlRunner } from "./sql_runner.ts";
import type { SqlValue } from "./sql_values.ts";
import { type StatementOptions, type StatementOutput, Statements } from "./statements.ts";

/** Options of {@linkcode LivySession.start}. */
export interface LivyStartOptions extends LivyLaunchOptions, WaitOptions {}

/** Options of {@linkcode LivySession.connect}. */
export interface LivyConnectOptions extends JobCredentials, WaitOptions {
  /** The `livy.rsc.*` settings of this end. */
  conf?: ConfigSource;
}

/** How long a cancel has to reach a driver that we are leaving running. */
const FAREWELL_MS = 1000;

/**
 * SQL, PySpark and Scala on real Spark, through Livy's `ReplDriver` and with no Livy server.
 * Statements run one at a time, in order, and share one SparkSession. One that fails rejects with
 * a `JobError`, and the session lives on.
 *
 * @example
 * ```ts ignore
 * await using session = await LivySession.start({ master: "local[2]" });
 * const { rows } = await session.sql("select sum(id) from range(?)", { params: [100] });
 * console.log(rows); // [[4950n]]
 * ```
 */
export class LivySession implements AsyncDisposable {
  /** Where the driver listens, for {@linkcode connect}. */
  readonly address: Address;

  readonly #statements: Statements;
  readonly #sql: SqlRunner;
  readonly #conf: JobConf;
  readonly #credentials: JobCredentials;
  readonly #process: SparkProcess | undefined;
  readonly #closing = new AbortController();
  #closed: Promise<void> | undefined;

  private constructor(
    address: Address,
    driver: Omit<LaunchedDriver, "port" | "process"> & { process?: SparkProcess },
  ) {
    this.address = address;
    this.#statements = driver.statements;
    this.#sql = new SqlRunner(driver.statements);
    this.#conf = driver.conf;
    this.#credentials = driver.credentials;
    this.#process = driver.process;
  }

  /**
   * Launches a driver through spark-submit, and resolves when Spark is up. The driver ends with
   * this session, or with this process. Deno only.
   */
  static async start(options: LivyStartOptions = {}): Promise<LivySession> {
    let launch: Promise<LaunchedDriver> | undefined;
    try {
      const launching = (signal: AbortSignal) => launch = launchDriver(options, signal);
      const driver = await within("Starting Spark", options, launching);
      return new LivySession({ hostname: LOOPBACK, port: driver.port }, driver);
    } catch (error) {
      await launch?.then(({ process }) => process.kill(), ignore);
      throw error;
    }
  }

  /** Attaches to a running driver. Closing this session leaves the driver running. */
  static async connect(address: Address, options: LivyConnectOptions): Promise<LivySession> {
    const { clientId, secret, signal } = options;
    if (!clientId || !secret) throw new TypeError("Cannot attach without a clientId and a secret");
    const settings = toProvider(options.conf ?? {});
    const key = encryptionKey(settings);
    if (key && (isCarrier(address) || !isLoopback(toHostPort(address).hostname))) {
      const reason = "this connection has no encryption; reach the driver on loopback, by a tunnel";
      throw new ConfigError(key, `Cannot honour ${key}: ${reason}`);
    }
    const conf = livyConf((key) => settings.get(key));
    const credentials = { clientId, secret };
    const statements = await within(
      "Attaching to the driver",
      { signal, timeoutMs: options.timeoutMs ?? conf.serverConnectTimeoutMs },
      (signal) => Statements.open(address, credentials, conf, signal),
    );
    return new LivySession(address, { statements, conf, credentials });
  }

  /** What another client needs to attach. Whoever has it can run any code as the driver's user. */
  credentials(): JobCredentials {
    return { ...this.#credentials };
  }

  /** Whether statements are accepted. */
  get isActive(): boolean {
    return !this.#closing.signal.aborted && this.#statements.rpc.isActive;
  }

  /** Runs one SQL statement, and gives its whole result, which must fit the driver's memory. */
  sql(sql: string, options: SqlOptions = {}): Promise<SqlResult> {
    return this.#guard(options, async (options) => {
      const pages = await Array.fromAsync(this.#sql.pages(sql, options, false));
      return { schema: pages[0].schema, rows: pages.flatMap(({ rows }) => rows) };
    });
  }

  /**
   * Runs one SQL statement, and yields its result in pages, at least one, as they are asked for.
   * The driver holds about 32 MiB of it at a time. `timeoutMs` applies to each page.
   */
  async *pages(sql: string, options: SqlOptions = {}): AsyncGenerator<SqlResult, void> {
    try {
      yield* this.#sql.pages(sql, this.#untilClosed(options), true);
    } catch (error) {
      throw await this.#explain(error);
    }
  }

  /** The rows of {@linkcode pages}, one by one. */
  async *rows(sql: string, options: SqlOptions = {}): AsyncGenerator<SqlValue[], void> {
    for await (const { rows } of this.pages(sql, options)) yield* rows;
  }

  /** Runs Python, with `spark` and `sc` defined. Variables last for the session. */
  python(code: string, options: StatementOptions = {}): Promise<StatementOutput> {
    return this.#guard(options, (options) => this.#statements.run("pyspark", code, options));
  }

  /** Runs Scala, with `spark` and `sc` defined. Variables last for the session. */
  scala(code: string, options: StatementOptions = {}): Promise<StatementOutput> {
    return this.#guard(options, (options) => this.#statements.run("spark", code, options));
  }

  /** Cancels this session's statements, stops the driver if we started it, and disconnects. */
  close(): Promise<void> {
    return this.#closed ??= this.#close(this.#process !== undefined);
  }

  /** Stops the driver, whoever started it, and closes. */
  stop(): Promise<void> {
    return this.#closed ??= this.#close(true);
  }

  /** The same as {@linkcode close}. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(endsDriver: boolean): Promise<void> {
    const { rpc } = this.#statements;
    const atMost = (timeoutMs: number, done: Promise<unknown>) =>
      within("Closing", { timeoutMs }, () => done).catch(ignore);
    this.#closing.abort(new ConnectionError("The session is closed"));
    if (endsDriver) {
      rpc.notify({ $: "EndSession" }); // It answers by hanging up.
      await atMost(this.#conf.shutdownTimeoutMs, rpc.closed);
    } else await atMost(FAREWELL_MS, this.#statements.drained());
    rpc.destroy();
    // Spark's shutdown hooks run on SIGTERM too, and it has stopped by now unless it is stuck.
    await Promise.all([rpc.closed, this.#process?.kill()]);
  }

  #untilClosed<Options extends WaitOptions>(options: Options): Options {
    const signals = [this.#closing.signal, options.signal].filter((signal) => signal !== undefined);
    return { ...options, signal: AbortSignal.any(signals) };
  }

  #guard<Options extends WaitOptions, T>(
    options: Options,
    task: (options: Options) => Promise<T>,
  ): Promise<T> {
    const run = (signal: AbortSignal) => task({ ...options, signal, timeoutMs: 0 });
    return within("The statement", this.#untilClosed(options), run).catch(async (error) => {
      throw await this.#explain(error);
    });
  }

  /** A lost connection says nothing of why the driver died. Its log does. */
  async #explain(cause: unknown): Promise<unknown> {
    const process = this.#process;
    if (!(cause instanceof ConnectionError) || !process || this.#closed) return cause;
    const how = await within("", { timeoutMs: FAREWELL_MS }, () => process.exited)
      .catch(() => `${cause.message}. The end of Spark's log:\n${process.logTail()}`);
    return new ConnectionError(`Lost the driver: ${how}`, { cause });
  }
}

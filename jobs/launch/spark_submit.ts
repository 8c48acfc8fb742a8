import { ignore } from "../../transport/waiting.ts";
import type { Launched } from "./call_back.ts";
import type { SparkSetup } from "./spark_settings.ts";

/** What spark-submit is to run. */
interface SparkApplication {
  readonly mainClass: string;
  /** The application's jar. Without one, the class must be in `spark.jars`. */
  readonly jar?: string;
  /** The arguments of its `main`. They show in process listings. */
  readonly args?: readonly string[];
  /** Settings that override the user's. They travel in a private file, so secrets go here. */
  readonly settings?: Readonly<Record<string, string>>;
}

/** A running spark-submit. `exited` quotes the end of its log. */
export interface SparkProcess extends Launched {
  /** The driver's JVM, which replaces spark-submit's shell. */
  readonly pid: number;
  /** The end of what it has printed, with secrets masked. */
  logTail(): string;
  /** Deletes the properties file now that it has been read, rather than at exit. */
  removeProperties(): Promise<void>;
}

/**
 * Runs spark-submit beside a guard, in a process group of their own, so that a Ctrl-C meant for
 * one statement does not reach the JVM. When our end of standard input closes, be it by our death,
 * the guard deletes the properties file and ends the group: politely, and after 5 s by force.
 */
const GUARDED = `
file=$1; shift; exec 3<&0
{ trap '' TERM; read -r _ <&3; rm -f -- "$file"; kill -TERM -- -$$
  for ((i = 0; i < 100; i++)); do kill -0 $$ || break; sleep 0.05; done; kill -KILL -- -$$
} >/dev/null 2>&1 &
exec "$@" </dev/null 3<&- 2>&1`;

/** The keys that Spark itself redacts. */
const SECRET_KEY = /secret|password|token|access[.]?key/i;

/** Masking anything shorter, such as `true`, would only garble the log. */
const MIN_SECRET_LENGTH = 6;

const TAIL_LINES = 30;
const FRAMES_PER_TRACE = 2;
const MAX_LINE_LENGTH = 16 * 1024;

/** How long the log may stay open after the JVM's exit, held by something that it started. */
const LOG_GRACE_MS = 1000;

/** Launches a class through spark-submit, in client mode. Deno only, and needs bash as Spark does. */
export async function sparkSubmit(spark: SparkSetup, app: SparkApplication): Promise<SparkProcess> {
  const settings = { ...spark.settings, ...app.settings };
  const file = await Deno.makeTempFile({ prefix: "flintwire-", suffix: ".properties" });
  const removeProperties = () => Deno.remove(file).catch(ignore);
  let child: Deno.ChildProcess;
  try {
    await Deno.writeTextFile(file, formatProperties(settings), { mode: 0o600 });
    child = new Deno.Command("bash", {
      args: [
        ...["-c", GUARDED, "flintwire-guard", file, `${spark.home}/bin/spark-submit`],
        ...["--properties-file", file, "--class", app.mainClass, ...spark.submitArgs],
        ...[app.jar ?? "spark-internal", ...app.args ?? []],
      ],
      env: {
        ...spark.scalaVersion && { SPARK_SCALA_VERSION: spark.scalaVersion },
        ...spark.env,
        SPARK_HOME: spark.home,
      },
      detached: true,
      stdin: "piped",
      stdout: "piped",
      stderr: "null",
    }).spawn();
  } catch (error) {
    await removeProperties();
    throw error;
  }

  const log = new Log(settings, spark.onLog);
  const stopReading = new AbortController();
  const logged = child.stdout.pipeTo(log.writable(), { signal: stopReading.signal }).catch(ignore);
  const alertGuard = () => child.stdin.close().catch(ignore);
  const exited = child.status.then(async ({ code, signal }) => {
    const timer = setTimeout(() => stopReading.abort(), LOG_GRACE_MS);
    await Promise.all([alertGuard(), removeProperties(), logged]);
    clearTimeout(timer);
    const how = signal ? `was killed by ${signal}` : `exited with ${code}`;
    return `spark-submit ${how}. The end of its log:\n${log.tail() || "(nothing)"}`;
  });
  return {
    pid: child.pid,
    exited,
    logTail: () => log.tail(),
    removeProperties,
    kill: () => Promise.all([alertGuard(), exited]).then(ignore),
  };
}

/** All but plain ASCII is escaped, so neither the syntax nor the charset can alter a value. */
function formatProperties(settings: Readonly<Record<string, string>>): string {
  const escape = (text: string) =>
    text.replace(/[^\w.,/-]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return Object.entries(settings).map(([key, value]) => `${escape(key)}=${escape(value)}\n`)
    .join("");
}

/** Masks Spark's output, and keeps the end of it without letting one stack trace fill that. */
class Log {
  readonly #secrets: readonly string[];
  readonly #onLine: ((line: string) => void) | undefined;
  readonly #tail: string[] = [];
  #frames = 0;

  constructor(settings: Readonly<Record<string, string>>, onLine?: (line: string) => void) {
    this.#secrets = Object.keys(settings).filter((key) => SECRET_KEY.test(key))
      .map((key) => settings[key]).filter((value) => value.length >= MIN_SECRET_LENGTH);
    this.#onLine = onLine;
  }

  tail(): string {
    return this.#tail.join("\n");
  }

  writable(): WritableStream<Uint8Array> {
    const decoder = new TextDecoder();
    let partial = "";
    return new WritableStream({
      write: (chunk) => {
        const lines = (partial + decoder.decode(chunk, { stream: true })).split(/[\r\n]+/);
        partial = lines.pop()!.slice(0, 2 * MAX_LINE_LENGTH);
        for (const line of lines) this.#add(line);
      },
      close: () => this.#add(partial),
    });
  }

  #add(raw: string): void {
    if (raw === "") return;
    const line = this.#secrets.reduce((text, secret) => text.replaceAll(secret, "***"), raw)
      .slice(0, MAX_LINE_LENGTH);
    this.#frames = /^\s+(at |\.\.\. \d+ more)/.test(line) ? this.#frames + 1 : 0;
    if (this.#frames <= FRAMES_PER_TRACE && this.#tail.push(line) > TAIL_LINES) this.#tail.shift();
    // Apart from the read loop: were a listener to end that, Spark would lose its output.
    if (this.#onLine) queueMicrotask(() => this.#onLine!(line));
  }
}

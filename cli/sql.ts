import { toProvider } from "../conf/config_provider.ts";
import { secretOf } from "../conf/security_conf.ts";
import { oneOf } from "../conf/setting.ts";
import { LivySession } from "../jobs/livy/livy_session.ts";
import type { SqlResult } from "../jobs/livy/sql_runner.ts";
import { toHostPort } from "../transport/carriers/address.ts";
import { within } from "../transport/waiting.ts";
import { type Arguments, type Command, UsageError } from "./command.ts";
import { ProgressBar } from "./progress_bar.ts";
import { CONF_OPTIONS, givenSettings, loadSettings } from "./settings.ts";
import { TIMEOUT_OPTION, withTimeout } from "./settings.ts";
import { FORMATS } from "./sql_format.ts";
import { splitStatements, statementsOf } from "./sql_script.ts";
import { harmless, interrupts, print, warn, WithDetails } from "./terminal.ts";

type Run = (sql: string, cancel: AbortSignal) => Promise<void>;

const ROWS_AT_ONCE = 1000;

const LAUNCH_OPTIONS = {
  "master": { value: "URL", help: "Such as spark://HOST:7077. Default: spark.master, or local." },
  "spark-home": { value: "DIR", help: "Spark 3.5. Default: $SPARK_HOME, or fetch-spark's." },
  "livy-home": { value: "DIR", help: "Livy's jars. Default: $LIVY_HOME, or fetch-spark's." },
  "submit-option": { value: "NAME=VALUE", help: "For spark-submit, as in queue=etl. May repeat." },
  "verbose": { short: "-v", help: "Show Spark's log." },
};

export const command: Command = {
  operands: "[SQL]",
  description: "Runs statements, separated by semicolons, on real Spark. Without SQL it reads\n" +
    "standard input, or prompts if that is a terminal. Ctrl-C cancels the running statement.",
  options: {
    "format": {
      value: "FORMAT",
      help: "table, json or csv. Default: table on a terminal, or csv.",
    },
    "param": { value: "NAME=TEXT", help: "Binds a string to :NAME. May repeat." },
    ...LAUNCH_OPTIONS,
    "connect": { value: "HOST:PORT", help: "Attach to a running driver, with _SPARK_AUTH_SECRET." },
    "client-id": { value: "ID", help: "The client id of that driver." },
    ...TIMEOUT_OPTION,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const format = args.parsed("format", oneOf("table", "json", "csv")) ??
      (Deno.stdout.isTerminal() ? "table" : "csv");
    const params = Object.fromEntries(args.all("param").map(toParameter));
    const signal = withTimeout(args, stop);
    const readInput = () => new Response(Deno.stdin.readable).text();
    const script = args.operands[0] ??
      (Deno.stdin.isTerminal() ? undefined : await within("Reading", { signal }, readInput));
    const statements = script === undefined ? undefined : statementsOf(script);
    if (statements?.length === 0) throw new UsageError("there is no statement to run");

    await using session = await (args.has("connect") ? attach : launch)(args, signal);
    const run: Run = (sql, cancel) => {
      const text = ReadableStream.from(FORMATS[format](pagesOf(session, sql, params, cancel)));
      // A cancel ends the text, and printing then finishes, so that no row follows the next prompt.
      return print(text.pipeThrough(new TextEncoderStream()), signal);
    };
    if (!statements) return await prompt(session, run, signal);
    for (const sql of statements) await run(sql, signal);
  },
};

function toParameter(pair: string): [string, string] {
  const [, name, text] = /^(\w+)=(.*)$/s.exec(pair) ?? [];
  if (!name) throw new UsageError("--param needs NAME=TEXT");
  return [name, text];
}

function launch(args: Arguments, signal: AbortSignal): Promise<LivySession> {
  if (args.has("client-id")) throw new UsageError("--client-id needs --connect");
  const conf = givenSettings(args);
  if (Deno.stderr.isTerminal()) console.error("Starting Spark...");
  return LivySession.start({
    sparkHome: args.get("spark-home"),
    livyHome: args.get("livy-home"),
    master: args.get("master"),
    propertiesFile: args.get("properties-file"),
    submitArgs: args.all("submit-option").map((option) => `--${option.replace(/^--/, "")}`),
    onLog: args.has("verbose") ? (line) => console.error("%s", harmless(line)) : undefined,
    conf,
    signal,
  }).catch(showLines);
}

async function attach(args: Arguments, signal: AbortSignal): Promise<LivySession> {
  const misplaced = Object.keys(LAUNCH_OPTIONS).find((name) => args.has(name));
  if (misplaced) throw new UsageError(`--${misplaced} has no effect with --connect`);
  const conf = await loadSettings(args);
  const [clientId, secret] = [args.get("client-id"), secretOf(toProvider(conf))];
  if (!clientId || !secret) {
    throw new UsageError("--connect needs --client-id, and a secret in _SPARK_AUTH_SECRET");
  }
  const address = args.parsed("connect", toHostPort)!;
  return await LivySession.connect(address, { clientId, secret, conf, signal });
}

/** Shows progress until the first page, after which it would be drawn among the rows. */
async function* pagesOf(
  session: LivySession,
  sql: string,
  params: Record<string, string>,
  signal: AbortSignal,
): AsyncGenerator<SqlResult> {
  let bar: ProgressBar | undefined = new ProgressBar();
  const endBar = () => {
    bar?.[Symbol.dispose]();
    bar = undefined;
  };
  const onProgress = (done: number) => done < 1 && bar?.update(done, 1, () => "of Spark's tasks");
  try {
    for await (const page of session.pages(sql, { params, signal, onProgress })) {
      endBar();
      // In small parts, so that Ctrl-C need not wait for a terminal to show a whole page.
      for (let at = 0; at === 0 || at < page.rows.length; at += ROWS_AT_ONCE) {
        signal.throwIfAborted();
        yield { schema: page.schema, rows: page.rows.slice(at, at + ROWS_AT_ONCE) };
      }
    }
  } catch (error) {
    endBar();
    showLines(error as Error);
  }
}

/** A log, or the arrow under a syntax error, is no use on one line. */
function showLines(error: Error): never {
  throw error.message.includes("\n") ? new WithDetails(error.message, { cause: error }) : error;
}

/** Runs what is typed until the input ends. Ctrl-C drops what is running or half typed. */
async function prompt(session: LivySession, run: Run, stop: AbortSignal): Promise<void> {
  const input = Deno.stdin.readable.pipeThrough(new TextDecoderStream()).getReader();
  const show = (text: string) => Deno.stderr.writeSync(new TextEncoder().encode(text));
  let typed = "";
  let running: AbortController | undefined;
  interrupts.onInterrupt = () => {
    typed = "";
    show(running ? "\n" : "\nsql> ");
    running?.abort(new Error("Cancelled"));
  };
  show("End a statement with a semicolon. Ctrl-C cancels it, and Ctrl-D leaves.\n");
  try {
    while (true) {
      show(typed ? "...> " : "sql> ");
      const { value } = await within("Reading", { signal: stop }, () => input.read());
      if (value === undefined) return void show("\n");
      if (!typed && /^\s*(exit|quit)\s*;?\s*$/i.test(value)) return;
      const { statements, rest } = splitStatements(typed + value);
      typed = rest;
      running = new AbortController();
      try {
        for (const sql of statements) await run(sql, AbortSignal.any([stop, running.signal]));
      } catch (error) {
        if (stop.aborted || !session.isActive) throw error;
        warn(error);
      }
      running = undefined;
    }
  } finally {
    interrupts.onInterrupt = undefined;
  }
}

/**
 * The `flintwire` command. Run it with `--help`.
 *
 * @module
 */

import { Arguments, columns, type Command, helpFor, UsageError } from "./command.ts";
import { interrupts, warn } from "./terminal.ts";

/** As in deno.json, which `deno pack` leaves out. */
const VERSION = "0.1.0";

/** Loaded on demand, so that no command pays for another's start-up. */
const COMMANDS = new Map<string, [summary: string, load: () => Promise<{ command: Command }>]>([
  ["serve", ["Serve a module's endpoints, files, or an echo.", () => import("./serve.ts")]],
  ["call", ["Make one call.", () => import("./call.ts")]],
  ["get", ["Download one stream.", () => import("./get.ts")]],
  ["probe", ["Check that a Spark process answers.", () => import("./probe.ts")]],
  ["gateway", ["Bridge WebSocket clients to a TCP peer.", () => import("./gateway.ts")]],
  ["shuffle-service", ["Replace Spark's shuffle service.", () => import("./shuffle_service.ts")]],
  ["submit", ["Run a job, with live progress.", () => import("./submit.ts")]],
  ["driver", ["Run a driver that clients attach to.", () => import("./driver.ts")]],
  ["sql", ["Run SQL on real Spark.", () => import("./sql.ts")]],
  ["fetch-spark", ["Download Spark and Livy's jars, for sql.", () => import("./fetch_spark.ts")]],
]);

const HELP = `Usage: flintwire COMMAND [OPTIONS]

Apache Spark's RPC stack, without the JVM.

${columns([...COMMANDS].map(([name, [summary]]) => [name, summary]))}

"flintwire COMMAND --help" describes a command, and "flintwire --version" gives the version.
Exit codes: 0 done, 1 failed, 2 bad command line or setting, 128 + N stopped by signal N.`;

/** The first signal asks the command to stop. A second one does not wait for it. */
function trapSignals(): AbortSignal {
  const stop = new AbortController();
  for (const [signal, exitCode] of [["SIGINT", 130], ["SIGTERM", 143]] as const) {
    Deno.addSignalListener(signal, () => {
      if (signal === "SIGINT" && interrupts.onInterrupt) return interrupts.onInterrupt();
      if (stop.signal.aborted) Deno.exit(exitCode);
      stop.abort(Object.assign(new Error(`Stopped by ${signal}`), { exitCode }));
    });
  }
  return stop.signal;
}

async function run([name, ...words]: string[], stop: AbortSignal): Promise<void> {
  if (name === "--version" || name === "-V") return console.log(`flintwire ${VERSION}`);
  if (name === "--help" || name === "-h" || name === "help") return console.log(HELP);
  const load = COMMANDS.get(name)?.[1];
  if (!load) {
    const problem = name === undefined ? "a command is missing" : `there is no command ${name}`;
    throw new UsageError(`${problem}; try --help`);
  }
  const { command } = await load();
  const options = words.includes("--") ? words.slice(0, words.indexOf("--")) : words;
  if (options.includes("--help") || options.includes("-h")) {
    return console.log(helpFor(name, command));
  }
  await command.run(new Arguments(command, words), stop);
}

if (import.meta.main) {
  const stop = trapSignals();
  try {
    await run(Deno.args, stop);
    Deno.exit(0);
  } catch (error) {
    // A reader that has had enough, such as `head`, is not worth a message.
    if (!(error instanceof Deno.errors.BrokenPipe)) warn(stop.reason ?? error);
    // By name, since an error from another thread has lost its class.
    const isUsage = ["UsageError", "ConfigError"].includes((error as Error)?.name);
    Deno.exit(stop.reason?.exitCode ?? (isUsage ? 2 : 1));
  }
}

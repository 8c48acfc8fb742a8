import type { JobHandle } from "../jobs/job_handle.ts";
import { SparkClient } from "../jobs/spark_client.ts";
import { type Arguments, type Command, UsageError } from "./command.ts";
import { formatJson, parseJsonOperand } from "./json.ts";
import { ProgressBar } from "./progress_bar.ts";
import {
  APP_OPTION,
  CONF_OPTIONS,
  EXECUTOR_OPTIONS,
  executorOptions,
  loadSettings,
} from "./settings.ts";
import { TIMEOUT_OPTION, withTimeout } from "./settings.ts";
import { warn } from "./terminal.ts";

export const command: Command = {
  operands: "MODULE|ADDRESS JOB [JSON]",
  description: `Runs JOB with the input JSON, and prints its result as JSON. Ctrl-C cancels it.
The job is an export of MODULE, or of the module of a driver at spark://HOST:PORT.`,
  options: {
    quiet: { short: "-q", help: "Show no states and no progress." },
    ...EXECUTOR_OPTIONS,
    ...TIMEOUT_OPTION,
    ...APP_OPTION,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const [where, name, json] = args.operands;
    const input = json === undefined ? undefined : parseJsonOperand(json);
    const signal = withTimeout(args, stop);
    await using spark = await open(where, args, signal);
    const handle = spark.submit(name, input, { signal });
    if (!args.has("quiet")) await watch(handle);
    const result = await handle.result.finally(() => signal.throwIfAborted());
    if (result !== undefined) console.log("%s", formatJson(result));
  },
};

async function open(where: string, args: Arguments, signal: AbortSignal): Promise<SparkClient> {
  const options = { conf: await loadSettings(args), signal, onError: warn };
  if (!/^((spark|wss?):\/\/|[^/]+:\d+$)/.test(where)) {
    return SparkClient.start({
      jobs: where,
      logToStderr: true,
      ...executorOptions(args),
      ...options,
    });
  }
  const local = Object.keys(EXECUTOR_OPTIONS).find((name) => args.has(name));
  if (local) throw new UsageError(`--${local} is for a MODULE; a running driver has its own`);
  return SparkClient.connect(where, { ...options, appId: args.get("app-id") });
}

/** A line for each state, and on a terminal a bar while tasks run. */
async function watch(handle: JobHandle): Promise<void> {
  const states = handle.states();
  let shown: string | undefined;
  let bar = new ProgressBar();
  for await (const { state, completedTasks, totalTasks } of handle.progress()) {
    if (shown === "STARTED" && totalTasks > 0) {
      bar.update(completedTasks, totalTasks, () => `${completedTasks} of ${totalTasks} tasks`);
    }
    while (shown !== state) {
      bar[Symbol.dispose]();
      bar = new ProgressBar();
      shown = (await states.next()).value;
      console.error("%s", shown === "SENT" ? `SENT as job ${handle.id}` : shown);
    }
  }
}

import { LOOPBACK } from "../../transport/carriers/address.ts";
import { RpcError } from "../../transport/errors.ts";
import type { WaitOptions } from "../../transport/waiting.ts";
import { type DriverOptions, planDriver } from "../driver/driver_options.ts";
import { toJobError } from "../job_error.ts";
import type { JobRpc, JobRpcOptions } from "../job_rpc.ts";
import type { Launched } from "./call_back.ts";
import { launchChild } from "./deno_child.ts";
import { toFlags, widen } from "./permissions.ts";

/** Options of `SparkClient.start`. */
export interface EmbeddedDriverOptions extends DriverOptions {
  /** Sends what jobs print to standard error, to keep standard output for results. */
  logToStderr?: boolean;
}

/** Starts our driver as a child, and waits until it has loaded the job module. */
export async function launchEmbeddedDriver(
  options: EmbeddedDriverOptions,
  link: JobRpcOptions & WaitOptions,
): Promise<{ rpc: JobRpc; process: Launched }> {
  // Its only client is its owner, so by default it allows what lies beside the module.
  const plan = planDriver(options, { allowModuleFolder: true });
  const needs = { net: [LOOPBACK], run: [Deno.execPath()] };
  const flags = ["--no-config", ...toFlags(widen(plan.permissions, needs))];
  const driver = await launchChild({
    role: "driver",
    flags,
    setup: plan,
    logToStderr: options.logToStderr,
  }, link);
  try {
    const { signal, timeoutMs = link.conf.serverConnectTimeoutMs } = link;
    const job = { $: "GetExecutorCountJob" };
    await driver.rpc.call({ $: "SyncJobRequest", job }, { signal, timeoutMs });
    return driver;
  } catch (error) {
    driver.rpc.destroy();
    await driver.process.kill();
    throw error instanceof RpcError ? toJobError(error) : error;
  }
}

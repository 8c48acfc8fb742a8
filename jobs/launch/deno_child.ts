// A child gets one line of JSON on its standard input, which keeps the secret out of the process
// listing. The pipe then stays open, and its end tells the child that its parent is gone.

import { JobConf } from "../../conf/job_conf.ts";
import { concat, encodeUtf8 } from "../../protocol/byte_writer.ts";
import { entryPoint } from "../../transport/file_urls.ts";
import { holds } from "../../transport/permissions.ts";
import { ignore, type WaitOptions } from "../../transport/waiting.ts";
import { dialJobPeer } from "../job_handshake.ts";
import type { JobRpc, JobRpcOptions } from "../job_rpc.ts";
import { awaitCallBack, type CallBack, type Launched } from "./call_back.ts";

/** One of our own entry points, and how to run it. */
interface ChildSpec {
  /** How errors name it, and the start of its file's name in driver/. */
  readonly role: "driver" | "executor";
  readonly flags: readonly string[];
  readonly setup: unknown;
  readonly logToStderr?: boolean;
}

interface Greeting<Setup> {
  readonly callBack: CallBack;
  readonly maxMessageBytes: number;
  readonly setup: Setup;
}

/** Starts a child, and waits for it to call back over loopback. */
export function launchChild(
  spec: ChildSpec,
  link: JobRpcOptions & WaitOptions,
): Promise<{ rpc: JobRpc; process: Launched }> {
  const { role, flags, setup } = spec;
  const { maxMessageBytes, serverConnectTimeoutMs } = link.conf;
  const entry = entryPoint(`jobs/driver/${role}_main`).href;
  const args = ["run", "--quiet", "--no-prompt", ...flags, entry];
  return awaitCallBack(
    (callBack) => spawn(spec, args, { callBack, maxMessageBytes, setup }),
    { timeoutMs: serverConnectTimeoutMs, ...link, conf: linkConf(maxMessageBytes) },
  );
}

/** In a child: the setup that its parent sent, and a way to dial the parent. */
export async function readGreeting<Setup>(): Promise<{
  setup: Setup;
  callBack(options: Omit<JobRpcOptions, "conf">): Promise<JobRpc>;
}> {
  const pieces: Uint8Array[] = [];
  while (pieces.at(-1)?.at(-1) !== 0x0a) {
    const buffer = new Uint8Array(16 * 1024);
    pieces.push(buffer.subarray(0, await Deno.stdin.read(buffer) ?? Deno.exit(1)));
  }
  const { callBack, maxMessageBytes, setup }: Greeting<Setup> = JSON.parse(
    new TextDecoder().decode(concat(pieces)),
  );
  const conf = linkConf(maxMessageBytes);
  return { setup, callBack: (options) => dialJobPeer(callBack, callBack, { ...options, conf }) };
}

/** On loopback, whatever the settings say, and patient with a busy machine. */
function linkConf(maxMessageBytes: number): JobConf {
  return new JobConf({
    "hive.spark.client.rpc.max.size": maxMessageBytes,
    "hive.spark.client.connect.timeout": 0,
  });
}

/** The child leads a process group, so that Ctrl-C is its parent's to handle, and so that what a job starts ends with it. */
function spawn(
  { role, logToStderr }: ChildSpec,
  args: string[],
  greeting: Greeting<unknown>,
): Launched {
  const child = new Deno.Command(Deno.execPath(), {
    args,
    env: { _SPARK_AUTH_SECRET: "" },
    detached: true,
    stdin: "piped",
    stdout: logToStderr ? "piped" : "inherit",
  }).spawn();
  const input = child.stdin.getWriter();
  const logged = logToStderr &&
    child.stdout.pipeTo(Deno.stderr.writable, { preventClose: true }).catch(ignore);
  input.write(encodeUtf8(`${JSON.stringify(greeting)}\n`)).catch(ignore);
  const exited = child.status.then(async ({ code, signal }) => {
    if (holds("run")) tryTo(() => Deno.kill(-child.pid, "SIGKILL"));
    await Promise.all([input.close().catch(ignore), logged]);
    return `The ${role} ${signal ? `was ended by ${signal}` : `exited with code ${code}`}`;
  });
  return {
    exited,
    async kill() {
      tryTo(() => child.kill("SIGKILL"));
      await exited;
    },
  };
}

function tryTo(kill: () => void): void {
  try {
    kill();
  } catch {
    // Nothing was left to kill.
  }
}

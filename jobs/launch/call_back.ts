import type { JobConf } from "../../conf/job_conf.ts";
import { type ListenerSettings, TcpListener } from "../../transport/carriers/listener.ts";
import { ConnectionError } from "../../transport/errors.ts";
import { ignore, type WaitOptions, within } from "../../transport/waiting.ts";
import { acceptJobPeer, type JobCredentials } from "../job_handshake.ts";
import type { JobRpc, JobRpcOptions } from "../job_rpc.ts";

/** Where a launched process is to call back, and as whom. */
export interface CallBack extends JobCredentials {
  readonly hostname: string;
  readonly port: number;
}

/** A process that we started, and must not leave behind. */
export interface Launched {
  /** Resolves when it has exited, with a sentence that says how. */
  readonly exited: Promise<string>;
  /** Ends it and whatever it started, and resolves when it has exited. */
  kill(): Promise<void>;
}

/**
 * Listens, starts a process, and waits for it to dial in and authenticate, as Hive's and Livy's
 * drivers do. If that fails, the process is killed before this rejects.
 */
export async function awaitCallBack<Process extends Launched>(
  launch: (callBack: CallBack) => Process | Promise<Process>,
  options: JobRpcOptions & WaitOptions,
): Promise<{ rpc: JobRpc; process: Process; callBack: CallBack }> {
  options.signal?.throwIfAborted();
  const { conf } = options;
  const credentials = { clientId: crypto.randomUUID(), secret: conf.newSecret() };
  const secretOf = (id: string) => id === credentials.clientId ? credentials.secret : undefined;
  const done = new AbortController();
  const arrived = Promise.withResolvers<JobRpc>();
  const listener = listen(conf, {
    onError: ignore,
    // A stranger that dials in fails alone, and the wait goes on.
    onCarrier: (carrier) =>
      acceptJobPeer(carrier, secretOf, { ...options, signal: done.signal })
        .then(arrived.resolve, ignore),
  });
  const callBack = { ...credentials, hostname: listener.hostname, port: listener.port };

  let process: Process | undefined;
  try {
    process = await launch(callBack);
    process.exited.then((how) => arrived.reject(new ConnectionError(how)));
    arrived.promise.catch(ignore);
    const action = `Waiting for the driver (${conf.prefix}server.connect.timeout)`;
    const timeoutMs = options.timeoutMs ?? conf.serverConnectTimeoutMs;
    const rpc = await within(action, { ...options, timeoutMs }, () => arrived.promise);
    return { rpc, process, callBack };
  } catch (error) {
    arrived.promise.then((rpc) => rpc.destroy(), ignore);
    await process?.kill();
    throw error;
  } finally {
    done.abort();
    await listener.close();
  }
}

function listen({ serverAddress, serverPorts }: JobConf, settings: ListenerSettings): TcpListener {
  let failure: unknown;
  for (const port of serverPorts) {
    try {
      return new TcpListener({ ...settings, hostname: serverAddress, port });
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

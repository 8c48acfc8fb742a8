import { SecurityConf } from "../conf/security_conf.ts";
import { int, readSetting } from "../conf/setting.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import { formatHostPort, type HostPort } from "../transport/carriers/address.ts";
import type { Carrier } from "../transport/carriers/carrier.ts";
import type { ListenOptions } from "../transport/carriers/listener.ts";
import { upgradeHandler } from "../transport/carriers/upgrade.ts";
import { pathOf } from "../transport/file_urls.ts";
import { holds } from "../transport/permissions.ts";
import { type ServerThreads, whyOneThread } from "../transport/threads/server_threads.ts";
import type { Metric } from "../transport/threads/thread.ts";
import { within } from "../transport/waiting.ts";
import type { Arguments } from "./command.ts";
import { announce, serveHttp } from "./http.ts";
import { aborted, warn } from "./terminal.ts";

/** Unlike the main module, a Worker's is loaded only with permission. */
export function mayStartWorkers(): boolean {
  const root = new URL("..", import.meta.url);
  return root.protocol === "file:" ? holds("read", pathOf(root)) : holds("import", root.host);
}

/** A cluster's settings may ask Netty for hundreds, and each of ours has a heap. */
const MAX_THREADS = 32;

/** `io.serverThreads`, else the cores, as far as Deno and the machine allow. */
export function threadCount(conf: TransportConf): number {
  const asked = conf.serverThreads;
  const obstacle = whyOneThread() ??
    (mayStartWorkers() ? undefined : "a Worker needs permission to load Flintwire's files");
  const limit = obstacle ? 1 : Math.max(MAX_THREADS, navigator.hardwareConcurrency);
  if (asked > limit) {
    warn(`using ${threadsText(limit)} and not ${asked}: ${obstacle ?? "that is the limit"}`);
  }
  const numUsableCores = readSetting(conf, `spark.${conf.module}.io.threads`, int(0));
  const usual = TransportConf.fromSparkConf({}, conf.module, { numUsableCores }).serverThreads;
  return Math.min(asked || usual, limit);
}

function threadsText(count: number): string {
  return count === 1 ? "1 thread" : `${count} threads`;
}

/** Starts the threads and `--http-port`, says so, and waits for `stop`. */
export async function serveUntil<Setup, News, Request>(
  stop: AbortSignal,
  threads: ServerThreads<Setup, News, Request>,
  args: Arguments,
  where: ListenOptions,
  conf: TransportConf,
  ownMetrics: () => Metric[] = () => [],
): Promise<void> {
  const needsTls = new SecurityConf(conf).needsTls(false);
  const isOpen = () => threads.isOpen;
  const ready = (address: Required<HostPort>) => {
    const accept = (carrier: Carrier) => threads.accept(carrier);
    const http = serveHttp(args, where, conf, {
      isOpen,
      metrics: async () => [...await threads.metrics(), ...ownMetrics()],
      webSocketHandler: (options) =>
        upgradeHandler(options, { needsTls, isOpen, accept, onError: warn }),
    });
    announce(`spark://${formatHostPort(address)} with ${threadsText(threads.count)}`, http?.url);
  };
  await within("Starting", { signal: stop }, () => threads.listen(where, ready));
  await aborted(stop);
}

import { SecurityConf } from "../conf/security_conf.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import { formatHostPort } from "../transport/carriers/address.ts";
import type { ListenOptions } from "../transport/carriers/listener.ts";
import { upgradeHandler } from "../transport/carriers/upgrade.ts";
import { type ServerThreads, whyOneThread } from "../transport/threads/server_threads.ts";
import type { Metric } from "../transport/threads/thread.ts";
import type { Arguments } from "./command.ts";
import { announce, serveHttp } from "./http.ts";
import { aborted, warn } from "./terminal.ts";

/** A module of this folder. A packed copy of Flintwire has .js files. */
export function entryPoint(name: string): URL {
  const own = new URL(import.meta.url);
  return new URL(`${name}.${own.pathname.split(".").at(-1)}`, own);
}

/** Unlike the main module, a Worker's is loaded only with permission. */
export function mayStartWorkers(): boolean {
  const root = new URL("..", import.meta.url);
  const needed = root.protocol === "file:"
    ? { name: "read", path: root } as const
    : { name: "import", host: root.host } as const;
  return Deno.permissions.querySync(needed).state === "granted";
}

/** `io.serverThreads`, else the cores, as far as Deno allows. */
export function threadCount(conf: TransportConf): number {
  const asked = conf.serverThreads;
  const obstacle = whyOneThread() ??
    (mayStartWorkers() ? undefined : "a Worker needs permission to load Flintwire's files");
  if (obstacle && asked > 1) warn(`using 1 thread and not ${asked}: ${obstacle}`);
  return obstacle ? 1 : asked || TransportConf.fromSparkConf(conf, conf.module).serverThreads || 1;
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
  await threads.listen(where, (address) => {
    const http = serveHttp(args, where, conf, {
      isOpen,
      metrics: async () => [...await threads.metrics(), ...ownMetrics()],
      webSocketHandler: (options) =>
        upgradeHandler(options, {
          needsTls,
          isOpen,
          accept: (it) => threads.accept(it),
          onError: warn,
        }),
    });
    announce(
      `spark://${formatHostPort(address)} with ${threads.count} thread${
        threads.count > 1 ? "s" : ""
      }`,
      http?.url,
    );
  });
  await aborted(stop);
}

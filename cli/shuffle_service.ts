import { TransportConf } from "../conf/transport_conf.ts";
import { defaultPort } from "../shuffle/default_port.ts";
import { type News, Registry, type Request } from "../shuffle/registry.ts";
import { checkRoot } from "../shuffle/roots.ts";
import { entryPoint } from "../transport/file_urls.ts";
import { ServerThreads } from "../transport/threads/server_threads.ts";
import type { Metric } from "../transport/threads/thread.ts";
import { asUsage, type Command, UsageError } from "./command.ts";
import { HTTP_OPTIONS } from "./http.ts";
import { CONF_OPTIONS, LISTEN_OPTIONS, listenOptions, loadSettings } from "./settings.ts";
import type { Setup } from "./shuffle_thread.ts";
import { warn } from "./terminal.ts";
import { mayStartWorkers, serveUntil, threadCount } from "./threads.ts";

export const command: Command = {
  operands: "",
  description: "Serves executors' shuffle files, in place of Spark's external shuffle service.",
  options: {
    ...LISTEN_OPTIONS,
    host: { value: "HOST", help: "Required: the address that executors know this machine by." },
    port: { value: "PORT", help: "Default: spark.shuffle.service.port, or 7337." },
    root: { value: "DIR", help: "Required: a directory of SPARK_LOCAL_DIRS. May repeat." },
    state: { value: "DIR", help: "Where to keep registrations. Default: in a root." },
    ...HTTP_OPTIONS,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    if (!args.has("host")) {
      throw new UsageError("--host is missing; loopback would serve no other node");
    }
    if (!args.has("root")) throw new UsageError("--root is missing");
    const roots = asUsage(() => args.all("root").map(checkRoot));
    const settings = await loadSettings(args);
    const conf = new TransportConf("shuffle", settings);
    const { hostname, port = defaultPort(conf) } = listenOptions(args, conf);
    await using registry: Registry = await Registry.open({ roots, state: args.get("state") }, {
      tell: (news) => threads.tell(news),
      onError: warn,
    });
    // A read blocks its thread, so the one that answers health checks reads nothing.
    const staysFree = args.has("http-port") && mayStartWorkers();
    if (args.has("http-port") && !staysFree) {
      warn(
        "a slow read will hold up /healthz: a Worker needs permission to load Flintwire's files",
      );
    }
    await using threads: ServerThreads<Setup, News, Request> = new ServerThreads({
      count: threadCount(conf),
      waitsForAll: conf.serverThreads > 0,
      module: entryPoint("cli/shuffle_thread"),
      here: staysFree ? undefined : () => import("./shuffle_thread.ts"),
      setup: (): Setup => ({ settings, executors: registry.executors }),
      answer: (request) => registry.answer(request),
      onError: warn,
    });
    const metrics = (): Metric[] => [
      ["flintwire_shuffle_executors", "Registered executors.", registry.executors.length],
    ];
    await serveUntil(stop, threads, args, { hostname, port }, conf, metrics);
  },
};

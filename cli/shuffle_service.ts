import { checkRoot, ShuffleService } from "../shuffle/shuffle_service.ts";
import { formatHostPort } from "../transport/carriers/address.ts";
import { asUsage, type Command, UsageError } from "./command.ts";
import { announce, HTTP_OPTIONS, serveHttp } from "./http.ts";
import type { Metric } from "./metrics.ts";
import { CONF_OPTIONS, LISTEN_OPTIONS, listenOptions, loadConf } from "./settings.ts";
import { aborted, warn } from "./terminal.ts";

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
    const conf = await loadConf(args, "shuffle");
    const { hostname, port } = listenOptions(args, conf);
    const options = { hostname: hostname!, port, roots, state: args.get("state"), conf };
    await using service = await ShuffleService.start({ ...options, onError: warn });
    const http = serveHttp(args, options, conf, {
      stop,
      webSocketHandler: (options) => service.webSocketHandler(options),
      metrics: () => describe(service),
    });
    announce(`spark://${formatHostPort(service)}`, http?.url);
    await aborted(stop);
  },
};

function describe({ metrics }: ShuffleService): Metric[] {
  return [
    ["flintwire_connections", "Open connections.", metrics.connections],
    ["flintwire_shuffle_blocks_total", "Blocks read for clients.", metrics.blocks],
    ["flintwire_shuffle_bytes_total", "Bytes of those blocks.", metrics.bytes],
    ["flintwire_shuffle_failures_total", "Blocks that could not be read.", metrics.failures],
    ["flintwire_shuffle_executors", "Registered executors.", metrics.executors],
    ["flintwire_shuffle_open_streams", "Lists of blocks being fetched.", metrics.openStreams],
    ["flintwire_shuffle_open_outputs", "Map outputs in the cache.", metrics.openOutputs],
  ];
}

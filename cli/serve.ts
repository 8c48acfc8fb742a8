import { TransportConf } from "../conf/transport_conf.ts";
import { entryPoint, toUrl } from "../transport/file_urls.ts";
import { ServerThreads } from "../transport/threads/server_threads.ts";
import type { Command } from "./command.ts";
import { HTTP_OPTIONS } from "./http.ts";
import { CONF_OPTIONS, LISTEN_OPTIONS, listenOptions, loadSettings } from "./settings.ts";
import { warn } from "./terminal.ts";
import { serveUntil, threadCount } from "./threads.ts";

export const command: Command = {
  operands: "[MODULE]",
  description:
    `Serves MODULE until SIGINT or SIGTERM. Each object that it exports is an endpoint, and its
functions make one more, named after the file. With no MODULE, it echoes every RPC.`,
  options: {
    files: { value: "DIR", help: "Also serve the files in DIR, under /files/." },
    ...LISTEN_OPTIONS,
    ...HTTP_OPTIONS,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const module = args.operands[0] && toUrl(args.operands[0]).href;
    const [settings, files] = [await loadSettings(args), args.get("files")];
    const conf = new TransportConf("rpc", settings);
    const where = listenOptions(args, conf);
    // A module may hold state, which threads would not share.
    const count = module && !conf.serverThreads ? 1 : threadCount(conf);
    await using threads = new ServerThreads({
      count,
      waitsForAll: conf.serverThreads > 0,
      module: entryPoint("cli/serve_thread"),
      // What a module throws on this thread would end all the others.
      here: module && count > 1 ? undefined : () => import("./serve_thread.ts"),
      setup: () => ({ settings, module, files }),
      onError: warn,
    });
    await serveUntil(stop, threads, args, where, conf);
  },
};

import { formatHostPort } from "../transport/carriers/address.ts";
import { reserveHeadroom } from "../transport/connection/garbage.ts";
import { StreamManager } from "../transport/stream_manager.ts";
import { TransportContext } from "../transport/transport_context.ts";
import { asUsage, type Command } from "./command.ts";
import { CONF_OPTIONS, LISTEN_OPTIONS, listenOptions, loadConf } from "./settings.ts";
import { aborted, warn } from "./terminal.ts";

export const command: Command = {
  operands: "",
  description: "Answers every RPC with its own body, until SIGINT or SIGTERM.",
  options: {
    files: { value: "DIR", help: "Also serve the files in DIR, under /files/." },
    ...LISTEN_OPTIONS,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const where = listenOptions(args);
    const streamManager = new StreamManager();
    const files = args.get("files");
    if (files) asUsage(() => streamManager.registerDirectory("/files", files), "--files: ");
    const handler = { receive: (body: Uint8Array) => body, streamManager };
    const context = new TransportContext(await loadConf(args), handler, { onError: warn });

    reserveHeadroom();
    await using server = await context.createServer(where);
    console.log("%s", `Listening on spark://${formatHostPort(server)}`);
    await aborted(stop);
  },
};

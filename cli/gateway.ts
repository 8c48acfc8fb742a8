import { int } from "../conf/setting.ts";
import { toHostPort } from "../transport/carriers/address.ts";
import { Gateway } from "../transport/gateway.ts";
import { type Command, UsageError } from "./command.ts";
import { announce, HTTP_OPTIONS, serveHttp } from "./http.ts";
import { CONF_OPTIONS, LISTEN_OPTIONS, listenOptions, loadConf } from "./settings.ts";
import { aborted, warn } from "./terminal.ts";

export const command: Command = {
  operands: "",
  description: "Bridges WebSocket clients, such as pages, to one TCP peer, such as a Spark daemon.",
  options: {
    to: { value: "HOST:PORT", help: "The peer. Required." },
    ...LISTEN_OPTIONS,
    ...HTTP_OPTIONS,
    "http-port": { value: "PORT", help: "The same as --port." },
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const to = args.parsed("to", toHostPort);
    if (!to) throw new UsageError("--to HOST:PORT is missing");
    const conf = await loadConf(args);
    const where = listenOptions(args, conf);
    const port = args.parsed("http-port", int(0, 65535)) ?? where.port ?? 0;
    await using running = new AsyncDisposableStack();
    const bridge = (options: object) =>
      running.use(new Gateway({ ...options, to, conf, onError: warn })).fetch;
    announce(
      serveHttp(args, where, conf, { isOpen: () => !stop.aborted, webSocketHandler: bridge }, port)!
        .url,
    );
    await aborted(stop);
  },
};

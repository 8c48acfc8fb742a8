import { RemoteDriver } from "../jobs/driver/remote_driver.ts";
import { formatHostPort } from "../transport/carriers/address.ts";
import type { Command } from "./command.ts";
import { announce, HTTP_OPTIONS, serveHttp } from "./http.ts";
import { connections } from "./metrics.ts";
import { CONF_OPTIONS, EXECUTOR_OPTIONS, executorOptions, LISTEN_OPTIONS } from "./settings.ts";
import { listenOptions, loadSettings } from "./settings.ts";
import { aborted, warn } from "./terminal.ts";

export const command: Command = {
  operands: "MODULE",
  description: "Runs MODULE's exported functions as jobs, for any number of clients.",
  options: {
    "allow-path": { value: "DIR", help: "Let clients add modules and files from DIR. May repeat." },
    ...EXECUTOR_OPTIONS,
    ...LISTEN_OPTIONS,
    ...HTTP_OPTIONS,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const conf = await loadSettings(args);
    const where = listenOptions(args, conf);
    await using driver = await RemoteDriver.create({
      ...where,
      ...executorOptions(args),
      jobs: args.operands[0],
      allowPaths: args.all("allow-path"),
      conf,
      onError: warn,
      signal: stop,
    });
    const http = serveHttp(args, where, conf, {
      isOpen: () => !stop.aborted,
      webSocketHandler: (options) => driver.webSocketHandler(options),
      metrics: () => [connections(driver.connectionCount)],
    });
    announce(`spark://${formatHostPort(driver)}`, http?.url);
    await Promise.race([aborted(stop), driver.closed]);
  },
};

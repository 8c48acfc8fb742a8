import type { TransportConf } from "../conf/transport_conf.ts";
import { methodsOf } from "../rpc/endpoint.ts";
import { toUrl } from "../transport/file_urls.ts";
import { formatHostPort } from "../transport/carriers/address.ts";
import type { ListenOptions } from "../transport/carriers/listener.ts";
import type { WebSocketHandler, WebSocketOptions } from "../transport/carriers/upgrade.ts";
import { reserveHeadroom } from "../transport/connection/garbage.ts";
import { StreamManager } from "../transport/stream_manager.ts";
import { TransportContext } from "../transport/transport_context.ts";
import { asUsage, type Command, UsageError } from "./command.ts";
import { announce, HTTP_OPTIONS, serveHttp } from "./http.ts";
import { CONF_OPTIONS, LISTEN_OPTIONS, listenOptions, loadConf } from "./settings.ts";
import { aborted, warn } from "./terminal.ts";

interface Service extends AsyncDisposable {
  readonly address: string;
  readonly connectionCount: number;
  webSocketHandler(options: WebSocketOptions): WebSocketHandler;
}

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
    const [module] = args.operands;
    const [conf, files] = [await loadConf(args), args.get("files")];
    const where = listenOptions(args, conf);
    reserveHeadroom();
    await using service =
      await (module ? endpoints(module, conf, where, files) : echo(conf, where, files));
    const http = serveHttp(args, where, conf, {
      stop,
      webSocketHandler: (options) => service.webSocketHandler(options),
      metrics: () => [["flintwire_connections", "Open connections.", service.connectionCount]],
    });
    announce(service.address, http?.url);
    await aborted(stop);
  },
};

async function echo(conf: TransportConf, where: ListenOptions, files?: string): Promise<Service> {
  const streamManager = new StreamManager();
  if (files) asUsage(() => streamManager.registerDirectory("/files", files), "--files: ");
  const handler = { receive: (body: Uint8Array) => body, streamManager };
  const server = await new TransportContext(conf, handler, { onError: warn }).createServer(where);
  return Object.assign(server, { address: `spark://${formatHostPort(server)}` });
}

async function endpoints(
  module: string,
  conf: TransportConf,
  where: ListenOptions,
  files?: string,
): Promise<Service> {
  const url = toUrl(module);
  const [{ RpcEnv }, exports] = await Promise.all([import("../rpc/rpc_env.ts"), import(url.href)]);
  const stem = decodeURIComponent(url.pathname).replace(/^.*\/|\.[^./]*$/g, "");
  const entries = Object.entries<unknown>(exports);
  const isClass = (value: unknown) => /^class\b/.test(`${value}`);
  const functions = entries.filter(([, value]) => typeof value === "function" && !isClass(value));
  const objects = entries.filter((entry): entry is [string, object] => hasMethods(entry[1]))
    .map(([name, value]) => [name === "default" ? stem : name, value] as const);
  if (functions.length > 0 && !objects.some(([name]) => name === stem)) {
    objects.push([stem, Object.fromEntries(functions)]);
  }
  if (objects.length === 0) {
    throw new UsageError(`${module} exports no object or function to serve`);
  }

  const env = await RpcEnv.create({ ...where, port: where.port ?? 0, conf });
  for (const [name, endpoint] of objects) env.setupEndpoint(name, endpoint);
  if (files) asUsage(() => env.fileServer.addDirectory("/files", files), "--files: ");
  console.error("%s", `Endpoints: ${objects.map(([name]) => name).join(", ")}`);
  return env;
}

function hasMethods(value: unknown): boolean {
  return typeof value === "object" && value !== null && methodsOf(value).size > 0;
}

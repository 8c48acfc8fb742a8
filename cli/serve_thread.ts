// One thread of the `serve` command, and its Workers' entry point.

import { TransportConf } from "../conf/transport_conf.ts";
import { reserveHeadroom } from "../transport/connection/garbage.ts";
import { StreamManager } from "../transport/stream_manager.ts";
import type { Thread } from "../transport/threads/thread.ts";
import { runInWorker } from "../transport/threads/worker_thread.ts";
import { TransportContext } from "../transport/transport_context.ts";
import { asUsage } from "./command.ts";
import { warn } from "./terminal.ts";
import { threadOf } from "./thread_of.ts";

interface Setup {
  readonly settings: Record<string, string>;
  /** A URL. */
  readonly module?: string;
  readonly files?: string;
}

export async function prepare({ settings, module, files }: Setup): Promise<Thread> {
  reserveHeadroom();
  const conf = TransportConf.fromSparkConf(settings, "rpc");
  if (!module) return echo(conf, files);
  const { endpointsOf } = await import("./serve_module.ts");
  return await endpointsOf(new URL(module), conf, files);
}

function echo(conf: TransportConf, files?: string): Thread {
  const streamManager = new StreamManager();
  if (files) asUsage(() => streamManager.registerDirectory("/files", files), "--files: ");
  const handler = { receive: (body: Uint8Array) => body, streamManager };
  const context = new TransportContext(conf, handler, { onError: warn });
  return threadOf((where) => context.createServer(where));
}

if (import.meta.main) runInWorker(prepare);

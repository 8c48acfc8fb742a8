// One thread of the `shuffle-service` command, and its Workers' entry point.

import { TransportConf } from "../conf/transport_conf.ts";
import type { News, Registration, Request } from "../shuffle/registry.ts";
import { ShuffleHandler } from "../shuffle/shuffle_handler.ts";
import type { Ask, Metric, Thread } from "../transport/threads/thread.ts";
import { runInWorker } from "../transport/threads/worker_thread.ts";
import { warn } from "./terminal.ts";
import { threadOf } from "./thread_of.ts";

export interface Setup {
  readonly settings: Record<string, string>;
  readonly executors: readonly Registration[];
}

export function prepare({ settings, executors }: Setup, ask: Ask<Request>): Thread<News> {
  const conf = new TransportConf("shuffle", settings);
  const handler = new ShuffleHandler(executors, ask);
  return {
    ...threadOf((where) => handler.listen(conf, where, { onError: warn }), () => describe(handler)),
    hear: (news) => handler.hear(news),
  };
}

function describe({ metrics }: ShuffleHandler): Metric[] {
  return [
    ["flintwire_shuffle_blocks_total", "Blocks read for clients.", metrics.blocks],
    ["flintwire_shuffle_bytes_total", "Bytes of those blocks.", metrics.bytes],
    ["flintwire_shuffle_failures_total", "Blocks that could not be read.", metrics.failures],
    ["flintwire_shuffle_open_streams", "Lists of blocks being fetched.", metrics.openStreams],
    ["flintwire_shuffle_open_outputs", "Map outputs in the caches.", metrics.openOutputs],
  ];
}

if (import.meta.main) runInWorker(prepare);

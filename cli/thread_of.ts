import type { Carrier } from "../transport/carriers/carrier.ts";
import type { ListenOptions } from "../transport/carriers/listener.ts";
import type { Metric, Thread } from "../transport/threads/thread.ts";
import { connections } from "./metrics.ts";

interface Server {
  readonly hostname: string;
  readonly port: number;
  readonly connectionCount: number;
  accept(carrier: Carrier): void;
  close(): Promise<void>;
}

/** A thread that runs the server that `start` gives, and counts its connections. */
export function threadOf(
  start: (where: ListenOptions) => Promise<Server>,
  metrics: () => Metric[] = () => [],
): Thread {
  let server: Server | undefined;
  return {
    async listen(where) {
      const { hostname, port } = server = await start(where);
      return { hostname, port };
    },
    accept: (carrier) => server!.accept(carrier),
    metrics: () => [connections(server!.connectionCount), ...metrics()],
    close: async () => await server?.close(),
  };
}

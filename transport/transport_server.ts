import { Server } from "./server.ts";
import type { TransportClient } from "./transport_client.ts";

/** A server of Spark's protocol. Get one from `TransportContext.createServer`. */
export class TransportServer extends Server<TransportClient> {}

// Every kind of server in one process.

import { forgetTimers, obey } from "./vitals.ts";
import {
  ConnectionError,
  RemoteDriver,
  RpcEnv,
  RpcError,
  type RpcHandler,
  ShuffleService,
  StreamManager,
  type TransportClient,
  TransportConf,
  TransportContext,
} from "../../../mod.ts";
import { bytes, sleep } from "../../helpers.ts";
import { checkPayload, CHUNKS, idOf, isRefused, isSlow, ITEMS, payload } from "./payloads.ts";

let runs = new Uint8Array(0);
let firstErrors: string[] = [];
let connectionCount = () => 0;

/** Lost connections are what these tests are about. Anything else is a fault. */
function onError(error: unknown) {
  if (!(error instanceof ConnectionError)) firstErrors = [...firstErrors, `${error}`].slice(0, 5);
}

function begin(request: Uint8Array) {
  const id = idOf(request);
  runs[id]++;
  checkPayload(request, id);
  if (isRefused(id)) throw new RpcError("Refused", { code: "refused", data: id });
  return id;
}

function answer(request: Uint8Array) {
  const id = begin(request);
  return isSlow(id) ? sleep(3).then(() => payload(id, 1)) : payload(id, 1);
}

const streamManager = new StreamManager();
streamManager.openStream = (id) => answer(payload(Number(id)));

/** The last byte of a request says what it is for. */
const RAW: ((request: Uint8Array, client: TransportClient) => Uint8Array | Promise<Uint8Array>)[] =
  [
    answer,
    (request, owner) => {
      const id = begin(request);
      const chunks = Array.from({ length: CHUNKS }, (_, i) => payload(id, i + 1));
      return bytes(`${streamManager.registerChunks(chunks, { owner })}`);
    },
    (request) => bytes(`${request.length}`),
    (request) => new Uint8Array(idOf(request)).fill(1),
  ];

const handler: RpcHandler = {
  streamManager,
  receive: (body, client) => RAW[body.at(-1)!](body.subarray(0, -1), client),
  receiveStream: async (_, data) => answer(await new Response(data).bytes()),
};

export const endpoint = {
  answer,
  sizeOf: (bytes: Uint8Array) => bytes.length,
  zeros: (size: number) => new Uint8Array(size),
  async *items(request: Uint8Array) {
    const id = begin(request);
    for (let part = 1; part <= ITEMS; part++) {
      if (isSlow(id)) await sleep(1);
      yield payload(id, part);
    }
  },
  async take(request: Uint8Array, items: AsyncIterable<Uint8Array>) {
    const id = begin(request);
    let part = 0;
    for await (const item of items) checkPayload(item, id, ++part);
    return payload(id, part + 1);
  },
};

async function start({ root, operations }: { root: string; operations: number }) {
  const hostname = "127.0.0.1";
  runs = new Uint8Array(operations);
  const context = new TransportContext(new TransportConf("rpc"), handler, { onError });
  const servers = {
    transport: await context.createServer(),
    endpoints: await RpcEnv.create({ port: 0, onError }),
    driver: await RemoteDriver.create({
      jobs: new URL("./jobs.ts", import.meta.url),
      executors: 1,
      conf: { "spark.flintwire.job.retainTime": "200ms" },
      onError,
    }),
    shuffle: await ShuffleService.start({ hostname, port: 0, roots: [root], onError }),
  };
  servers.endpoints.setupEndpoint("stress", endpoint);
  forgetTimers();
  const { shuffle, ...others } = servers;
  connectionCount = () =>
    Object.values(others).reduce((sum, s) => sum + s.connectionCount, shuffle.metrics.connections);
  return Object.fromEntries(
    Object.entries(servers).map(([name, server]) => {
      const http = Deno.serve({ hostname, port: 0, onListen() {} }, server.webSocketHandler());
      return [name, { tcp: server.port, ws: http.addr.port }];
    }),
  );
}

await obey({
  start,
  connections: () => connectionCount(),
  errors: () => firstErrors,
  saveRuns: (path: string) => Deno.writeFileSync(path, runs),
});

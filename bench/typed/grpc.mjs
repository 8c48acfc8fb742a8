// grpc-js in the typed benchmark: "tcp" serves, and with a port it is the client.

import { once } from "node:events";
import { createRequire } from "node:module";
import process from "node:process";
import { serveWorkloads } from "../lines.mjs";
import { BLOCK, item, workloadsOf } from "./workloads.mjs";

const require = createRequire(import.meta.url); // Unlike `import`, it looks in NODE_PATH.
const grpc = require("@grpc/grpc-js");
const { loadSync } = require("@grpc/proto-loader");

const [, port] = process.argv.slice(2);
const definition = loadSync(`${import.meta.dirname}/bench.proto`, { defaults: true });
const { Bench } = grpc.loadPackageDefinition(definition);

/** No bookkeeping that Flintwire lacks, and a window as large as Flintwire's. */
const OPTIONS = {
  "grpc.enable_channelz": 0,
  "grpc.enable_retries": 0,
  "grpc.enable_http_proxy": 0,
  "grpc.max_receive_message_length": -1,
  "grpc.use_local_subchannel_pool": 1, // Or else all clients would share one connection.
  "grpc-node.flow_control_window": 4 * 1024 * 1024,
};

const produce = (make) => async (call) => {
  for (let n = 0; n < call.request.count; n++) if (!call.write(make(n))) await once(call, "drain");
  call.end();
};

const echo = ({ request }, reply) => reply(null, request);

function connect() {
  const client = new Bench(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), OPTIONS);
  return {
    echo: (value, type) =>
      new Promise((resolve, reject) =>
        client[type](value, (error, result) => error ? reject(error) : resolve(result))
      ),
    items: (count, take) => once(client.items({ count }).on("data", take), "end"),
    blocks: (count, take) =>
      once(client.blocks({ count }).on("data", ({ data }) => take(data)), "end"),
  };
}

if (port === undefined) {
  const server = new grpc.Server(OPTIONS);
  server.addService(Bench.service, {
    ...Object.fromEntries(["item", "text", "tree", "records"].map((type) => [type, echo])),
    items: produce(item),
    blocks: produce(() => ({ data: BLOCK })),
  });
  server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, bound) => {
    if (error) throw error;
    console.log(String(bound));
  });
} else {
  await serveWorkloads(workloadsOf(connect));
}

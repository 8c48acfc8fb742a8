// grpc-js in the typed benchmark: "tcp" serves, and with a port it is the client.

import { once } from "node:events";
import { createRequire } from "node:module";
import process from "node:process";
import { BLOCK, item, serveWorkloads } from "./workloads.mjs";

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
  "grpc-node.flow_control_window": 4 * 1024 * 1024,
};

const produce = (make) => async (call) => {
  for (let n = 0; n < call.request.count; n++) if (!call.write(make(n))) await once(call, "drain");
  call.end();
};

if (port === undefined) {
  const server = new grpc.Server(OPTIONS);
  server.addService(Bench.service, {
    echo: ({ request }, reply) => reply(null, request),
    items: produce(item),
    blocks: produce(() => ({ data: BLOCK })),
  });
  server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, bound) => {
    if (error) throw error;
    console.log(String(bound));
  });
} else {
  const client = new Bench(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), OPTIONS);
  await serveWorkloads({
    echo: (value) =>
      new Promise((resolve, reject) =>
        client.echo(value, (error, result) => error ? reject(error) : resolve(result))
      ),
    items: (count, take) => once(client.items({ count }).on("data", take), "end"),
    blocks: (count, take) =>
      once(client.blocks({ count }).on("data", ({ data }) => take(data)), "end"),
  });
}

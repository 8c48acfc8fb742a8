// Flintwire in the typed benchmark: "tcp" or "ws" serves, and with a port it is the client.

import { RpcEnv } from "../../mod.ts";
import { BLOCK, item, serveWorkloads } from "./workloads.mjs";

const [carrier, port] = Deno.args;
const service = {
  echo: (value: unknown) => value,
  async *items(count: number) {
    for (let id = 0; id < count; id++) yield item(id);
  },
  async *blocks(count: number) {
    for (let n = 0; n < count; n++) yield BLOCK as Uint8Array;
  },
};

if (port === undefined) {
  const env = await RpcEnv.create(carrier === "tcp" ? { port: 0 } : {});
  env.setupEndpoint("bench", service);
  const where = { hostname: "127.0.0.1", port: 0, onListen() {} };
  console.log(String(env.port || Deno.serve(where, env.webSocketHandler()).addr.port));
} else {
  await using env = await RpcEnv.create();
  const url = `${carrier === "tcp" ? "spark" : "ws"}://bench@127.0.0.1:${port}`;
  const remote = await env.setupEndpointRef<typeof service>(url);
  const read = (name: "items" | "blocks") => async (count: number, take: (_: unknown) => void) => {
    for await (const element of remote[name](count)) take(element);
  };
  await serveWorkloads({
    echo: (value: unknown) => remote.echo(value),
    items: read("items"),
    blocks: read("blocks"),
  });
}

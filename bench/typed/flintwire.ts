// Flintwire in the typed benchmark: "tcp" or "ws" serves, and with a port it is the client.

import { RpcEnv } from "../../mod.ts";
import { serveWorkloads } from "../lines.mjs";
import { BLOCK, callsOf, item, workloadsOf } from "./workloads.mjs";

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
  const origins = Deno.env.get("PAGE_ORIGIN")?.split(" ");
  console.log(String(env.port || Deno.serve(where, env.webSocketHandler({ origins })).addr.port));
} else {
  const url = `${carrier === "tcp" ? "spark" : "ws"}://bench@127.0.0.1:${port}`;
  const connect = async () => callsOf(await (await RpcEnv.create()).setupEndpointRef(url));
  await serveWorkloads(workloadsOf(connect));
}

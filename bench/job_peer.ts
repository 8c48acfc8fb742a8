// Flintwire's side of the job benchmark: "serve" or "client PORT".

import { classesOf, JobConf, JobRpc, Kryo, tcpCarrier } from "../mod.ts";
import { callRate, serveWorkloads } from "./workloads.ts";

const [role, port] = Deno.args;
const ID = crypto.randomUUID();
const PING = "org.apache.hive.spark.client.rpc.HiveBench$Ping";
const link = {
  conf: new JobConf(),
  kryo: new Kryo({ ...classesOf("hive3"), Ping: { java: PING, fields: { id: "String" } } }),
  dispatcher: { Ping() {} },
};

if (role === "serve") {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  console.log(String(listener.addr.port));
  new JobRpc({ carrier: tcpCarrier(await listener.accept()) }, link);
} else {
  const rpc = new JobRpc({ carrier: tcpCarrier(await Deno.connect({ port: +port })) }, link);
  await serveWorkloads({
    call: (inFlight, ms) => callRate(() => rpc.call({ $: "Ping", id: ID }), +inFlight, +ms),
  });
}

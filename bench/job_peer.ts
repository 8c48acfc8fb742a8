// Flintwire's side of the job benchmark: "serve" or "client PORT".

import { classesOf, JobConf, JobRpc, Kryo, tcpCarrier } from "../mod.ts";
import { serveWorkloads } from "./lines.mjs";
import { timeLoops, times } from "./loops.mjs";

const [role, port] = Deno.args;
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
    call(length: number, inFlight: number, ms: number) {
      const id = new TextDecoder().decode(new Uint8Array(length).fill(0x78));
      return timeLoops(times(inFlight, () => rpc.call({ $: "Ping", id })), ms);
    },
  });
}

// Flintwire's side of the transport's benchmark: "ADDRESS [SETTINGS [--no-headroom]]" is the client. With neither
// it takes uploads, which the `serve` command does not.

import { openFile, reserveHeadroom, TransportConf, TransportContext } from "../mod.ts";
import { serveWorkloads } from "./lines.mjs";
import { check, pool, timeLoops, times } from "./loops.mjs";

const [address, settings = "{}", flag] = Deno.args;
if (flag !== "--no-headroom") reserveHeadroom();
const context = new TransportContext(new TransportConf("rpc", JSON.parse(settings)), {
  async receiveStream(_meta, data) {
    let size = 0;
    for await (const chunk of data) size += chunk.length;
    check(size === data.byteCount);
  },
});
const connections = pool(() => context.createClient(address));

const bodyOf = (size: number) => new Uint8Array(size).fill(0x5a);

async function echoes(size: number, inFlight: number, connectionCount = 1) {
  const [body, clients] = [bodyOf(size), await connections(connectionCount)];
  check((await clients[0].sendRpc(body)).toHex() === body.toHex());
  return clients.flatMap((client) => times(inFlight, () => client.sendRpc(body)));
}

if (address === undefined) console.log(String((await context.createServer()).port));
else {
  const [client] = await connections(1);
  await serveWorkloads({
    echo: async (size: number, inFlight: number, connectionCount: number, ms: number) =>
      timeLoops(await echoes(size, inFlight, connectionCount), ms),
    /** Times the first kind of call while the second goes on. */
    async mixed(size: number, inFlight: number, otherSize: number, others: number, ms: number) {
      const both = [await echoes(size, inFlight), await echoes(otherSize, others)];
      return (await Promise.all(both.map((steps) => timeLoops(steps, ms))))[0];
    },
    connect: (ms: number) =>
      timeLoops([async () => (await context.createClient(address)).destroy()], ms),
    download: (size: number, ms: number) =>
      timeLoops(
        [async () => {
          let count = 0;
          for await (const chunk of await client.stream(`/files/${size}`)) count += chunk.length;
          check(count === size);
        }],
        ms,
        size,
      ),
    /** From a file if `from` is a directory, and from memory if it is "-". */
    upload(from: string, size: number, ms: number) {
      const [meta, body] = [bodyOf(8), from === "-" && bodyOf(size)];
      const step = async () => client.uploadStream(meta, body || await openFile(`${from}/${size}`));
      return timeLoops([step], ms, size);
    },
  });
}

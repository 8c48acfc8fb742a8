// Peers that start as they should, and then stop doing their part.

import { assertStringIncludes } from "@std/assert";
import { ignore } from "../../transport/waiting.ts";
import { bytes, never, text } from "../helpers.ts";
import { MIB } from "./program.ts";
import type { Ports } from "./programs/operations.ts";
import type { Target } from "./targets.ts";

const ZEROS = new Uint8Array(MIB);

/** A proper client that has made one call, on a carrier that it can be cut off from. */
async function turncoat(target: Target, ports: Ports) {
  const carrier = await target.dial(ports);
  const [reader, writer] = [carrier.readable.getReader(), carrier.writable.getWriter()];
  const valves = { reads: true, writes: true };
  const client = await target.clientOn({
    readable: new ReadableStream({
      async pull(output) {
        const { value } = await (valves.reads ? reader.read() : never());
        if (value) output.enqueue(value);
        else output.close();
      },
    }, { highWaterMark: 0 }),
    writable: new WritableStream({
      write: (chunk) => valves.writes ? writer.write(chunk) : undefined,
    }),
  });
  await client.send(new Uint8Array(1));
  const leave = () =>
    Promise.allSettled([reader.cancel(), writer.abort(), client.close()]).then(ignore);
  return { client, valves, writer, leave };
}

/** Connects, and never says a word: not even, on a WebSocket, in answer to its closing. */
export async function mute(target: Target, ports: Ports) {
  const socket = await Deno.connect({ hostname: "127.0.0.1", port: target.portIn(ports) });
  if (target.isWebSocket) {
    await socket.write(bytes(
      "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
        `Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ${ZEROS.slice(0, 16).toBase64()}\r\n\r\n`,
    ));
    const answer = new Uint8Array(1024);
    await socket.read(answer);
    assertStringIncludes(text(answer), " 101 ");
  }
  return { leave: () => socket.close() };
}

/** Makes one call, and stays. */
export const idle = turncoat;

/** Announces a huge frame, and sends `mib` of it as fast as the server takes them. */
export async function unfinished(target: Target, ports: Ports, mib: number) {
  const { valves, writer, leave } = await turncoat(target, ports);
  valves.writes = false;
  const send = async () => {
    await writer.write(target.hugePrefix);
    while (mib-- > 0) await writer.write(ZEROS);
  };
  return { start: () => send().catch(ignore), leave };
}

/** Asks for `mib`, and reads none of it. */
export async function deaf(target: Target, ports: Ports, mib: number) {
  const { client, valves, leave } = await turncoat(target, ports);
  const start = () => {
    valves.reads = false;
    while (mib-- > 0) client.fetch().catch(ignore);
  };
  return { start, leave };
}

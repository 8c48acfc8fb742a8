import { ConnectionError, messageOf } from "../errors.ts";
import { RecyclingStream } from "../recycling_stream.ts";
import { formatHostPort, type HostPort } from "./address.ts";
import type { Carrier } from "./carrier.ts";
import { Slab } from "./slab.ts";

export async function dialTcp(peer: Required<HostPort>, signal: AbortSignal): Promise<Carrier> {
  try {
    return tcpCarrier(await Deno.connect({ ...peer, signal }), { keepAlive: true });
  } catch (cause) {
    if (cause instanceof Deno.errors.NotCapable) throw cause;
    const message = `Cannot connect to ${formatHostPort(peer)}: ${messageOf(cause)}`;
    throw new ConnectionError(message, { cause });
  }
}

/**
 * A carrier over a socket, which it takes over. It does not use the socket's own streams: they
 * allocate for each read, and close both directions when the peer ends one.
 */
export function tcpCarrier(socket: Deno.TcpConn, { keepAlive = false } = {}): Carrier {
  let openDirections = 2;
  const drop = () => {
    if (openDirections > 0) socket.close();
    openDirections = 0;
  };
  const endDirection = () => openDirections > 1 ? openDirections-- : drop();
  try {
    socket.setNoDelay(true);
    socket.setKeepAlive(keepAlive);
  } catch (error) {
    drop();
    throw error;
  }

  const slab = new Slab();
  const readable = new RecyclingStream({
    async pull(output) {
      try {
        const count = await socket.read(slab.space());
        if (count !== null) return output.enqueue(slab.fill(count));
        endDirection();
        output.close();
      } catch (error) {
        drop();
        throw error;
      }
    },
    cancel: drop,
  }, () => slab.rewind());
  const writable = new WritableStream<Uint8Array>({
    // The sink's `abort` would wait for a write that the peer never takes. The signal does not.
    start: (controller) => controller.signal.addEventListener("abort", drop),
    async write(chunk) {
      try {
        let written = await socket.write(chunk);
        while (written < chunk.length) written += await socket.write(chunk.subarray(written));
      } catch (error) {
        endDirection();
        throw error;
      }
    },
    close: () => socket.closeWrite().finally(endDirection),
  });
  return { readable, writable, remoteAddress: formatHostPort(socket.remoteAddr) };
}

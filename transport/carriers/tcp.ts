import { UNHURRIED } from "../../protocol/queuing.ts";
import { ConnectionError, messageOf } from "../errors.ts";
import { withinHandshake } from "../handshake.ts";
import { RecyclingStream } from "../recycling_stream.ts";
import { formatHostPort, type HostPort } from "./address.ts";
import type { Carrier } from "./carrier.ts";
import { Slab } from "./slab.ts";

/** With `tls` it speaks TLS, whose handshake may take `timeoutMs`. */
export async function dialTcp(
  peer: Required<HostPort>,
  signal: AbortSignal,
  tls?: { caCerts?: string[]; timeoutMs?: number },
): Promise<Carrier> {
  let advice = "";
  try {
    const socket = tuned(await Deno.connect({ ...peer, signal }), true);
    if (!tls) return socketCarrier(socket);
    advice = "; check spark.ssl.rpc.enabled, and that spark.ssl.rpc.certChain names this host " +
      "and holds its CA";
    const secure = await withinHandshake(
      formatHostPort(peer),
      { signal, timeoutMs: tls.timeoutMs },
      (signal) => secured(socket, peer.hostname, tls.caCerts, signal),
    ).catch((error) => {
      socket[Symbol.dispose]();
      throw error;
    });
    return {
      ...socketCarrier(secure),
      isSecure: true,
      hasSlowWrites: true,
    };
  } catch (cause) {
    if (cause instanceof Deno.errors.NotCapable) throw cause;
    const message = `Cannot connect to ${formatHostPort(peer)}: ${messageOf(cause)}${advice}`;
    throw new ConnectionError(message, { cause });
  }
}

/** Started on a socket of ours, since one from `connectTls` has Nagle's algorithm on for good. */
async function secured(
  socket: Deno.TcpConn,
  hostname: string,
  caCerts: string[] | undefined,
  signal: AbortSignal,
): Promise<Deno.TlsConn> {
  let current: Deno.Conn = socket;
  const close = () => current[Symbol.dispose]();
  signal.addEventListener("abort", close);
  try {
    const secure = current = await Deno.startTls(socket, { hostname, caCerts });
    signal.throwIfAborted();
    await secure.handshake();
    return secure;
  } catch (error) {
    close();
    throw error;
  } finally {
    signal.removeEventListener("abort", close);
  }
}

/** A carrier over a socket, which it takes over. */
export function tcpCarrier(socket: Deno.TcpConn, { keepAlive = false } = {}): Carrier {
  return socketCarrier(tuned(socket, keepAlive));
}

function tuned(socket: Deno.TcpConn, keepAlive: boolean): Deno.TcpConn {
  try {
    socket.setNoDelay(true);
    socket.setKeepAlive(keepAlive);
    return socket;
  } catch (error) {
    socket.close();
    throw error;
  }
}

/** For a socket that has something else behind it. */
interface Backing {
  /** Resolves when what was written has passed on, after the socket's sending side is closed. */
  readonly flushed?: Promise<void>;
  onDrop?(): void;
}

/** The socket's own streams allocate for each read, and close both directions when one ends. */
export function socketCarrier(
  socket: Deno.Conn<Deno.NetAddr>,
  { flushed, onDrop }: Backing = {},
): Carrier {
  let openDirections = 2;
  const drop = () => {
    if (openDirections === 0) return;
    openDirections = 0;
    socket[Symbol.dispose]();
    onDrop?.();
  };
  const endDirection = () => openDirections > 1 ? openDirections-- : drop();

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
    write: (chunk) =>
      writeAll(socket, chunk).catch((error) => {
        endDirection();
        throw error;
      }),
    close: () => socket.closeWrite().then(() => flushed).finally(endDirection),
  }, UNHURRIED);
  return { readable, writable, remoteAddress: formatHostPort(socket.remoteAddr) };
}

export async function writeAll(socket: Deno.Conn, chunk: Uint8Array): Promise<void> {
  let written = await socket.write(chunk);
  while (written < chunk.length) written += await socket.write(chunk.subarray(written));
}

// Deno cannot close a TLS socket that is still in its handshake: the descriptor stays until the
// peer hangs up. So peers get a plain socket, which we can close, and its bytes are relayed to a
// TLS listener of our own on loopback.

import { ConnectionError } from "../errors.ts";
import { ignore, within } from "../waiting.ts";
import { formatHostPort, LOOPBACK } from "./address.ts";
import type { Carrier } from "./carrier.ts";
import { Slab } from "./slab.ts";
import { socketCarrier, writeAll } from "./tcp.ts";

const ALERT_MS = 100;

/** Runs the server's side of TLS on accepted sockets. */
export class TlsAcceptor {
  readonly #listener: Deno.TlsListener;

  constructor(pem: { cert: string; key: string }) {
    this.#listener = Deno.listenTls({ hostname: LOOPBACK, port: 0, ...pem });
  }

  /** Takes the socket over. Call it for one at a time. */
  async wrap(outer: Deno.TcpConn, keepAlive: boolean): Promise<Carrier> {
    const sockets: Deno.Conn[] = [outer];
    const closeAll = () => sockets.forEach((socket) => socket[Symbol.dispose]());
    try {
      outer.setNoDelay(true);
      outer.setKeepAlive(keepAlive);
      const inner = await Deno.connect({ hostname: LOOPBACK, port: this.#listener.addr.port });
      sockets.push(inner);
      inner.setNoDelay(true);
      const secure = await this.#accept(formatHostPort(inner.localAddr));
      const heard = Promise.withResolvers<void>();
      relay(outer, inner, heard.resolve).catch(closeAll);
      const flushed = relay(inner, outer).catch(closeAll);
      const carrier = socketCarrier(secure, { flushed, onDrop: closeAll });
      const ready = (onHeard?: () => void) => {
        heard.promise.then(onHeard);
        return secure.handshake().catch(async (cause) => {
          // The alert that says why has yet to pass the relay.
          secure[Symbol.dispose]();
          await within("", { timeoutMs: ALERT_MS }, () => flushed).catch(ignore);
          if (cause instanceof Deno.errors.UnexpectedEof) {
            throw new ConnectionError("The peer hung up in the TLS handshake");
          }
          throw new ConnectionError(
            `TLS failed: ${cause.message}; check spark.ssl.rpc.* on both sides`,
            { cause },
          );
        });
      };
      return {
        ...carrier,
        ready,
        remoteAddress: formatHostPort(outer.remoteAddr),
        isSecure: true,
        hasSlowWrites: true,
      };
    } catch (error) {
      closeAll();
      throw error;
    }
  }

  close(): void {
    this.#listener.close();
  }

  async #accept(from: string): Promise<Deno.TlsConn> {
    while (true) {
      const socket = await this.#listener.accept();
      if (formatHostPort(socket.remoteAddr) === from) return socket;
      socket.close(); // Another process on this machine has found the port.
    }
  }
}

async function relay(from: Deno.TcpConn, to: Deno.TcpConn, onRead = ignore): Promise<void> {
  const slab = new Slab();
  for (let count; (count = await from.read(slab.space())) !== null; slab.rewind()) {
    onRead();
    await writeAll(to, slab.fill(count));
  }
  await to.closeWrite().catch(ignore);
}

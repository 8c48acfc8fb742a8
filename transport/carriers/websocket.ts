import { encodeUtf8 } from "../../protocol/byte_writer.ts";
import { ConnectionError } from "../errors.ts";
import type { Awaitable } from "../waiting.ts";
import type { Carrier } from "./carrier.ts";
import { WINDOW_BYTES, WindowedCarrier } from "./windowed.ts";

/** What a client shows to a WebSocket server's `authenticate`. A function is called on each dial. */
export type Token = string | (() => Awaitable<string>);

export const SUBPROTOCOL = "flintwire.v1";

/** A page cannot set a header, and a URL ends up in logs, so a token travels as a subprotocol. */
export const TOKEN_PREFIX = "flintwire.token.";

/** A carrier over a WebSocket, which it takes over. The socket may still be connecting. */
export function webSocketCarrier(socket: WebSocket, remoteAddress: string = socket.url): Carrier {
  let early: Uint8Array<ArrayBuffer>[] | undefined = socket.readyState === 0 ? [] : undefined;
  const carrier = new WindowedCarrier({
    send(message) {
      // An honest peer's window keeps this far lower.
      if (socket.bufferedAmount > 4 * WINDOW_BYTES) throw new Error("The peer does not read");
      if (early) early.push(message);
      else socket.send(message);
    },
    close() {
      if (socket.readyState < 3) socket.close(1000);
    },
  }, remoteAddress || "a WebSocket");
  socket.binaryType = "arraybuffer";
  socket.addEventListener("open", () => {
    for (const message of early ?? []) socket.send(message);
    early = undefined;
  });
  socket.addEventListener("message", ({ data }) => carrier.receive(data));
  socket.addEventListener("close", () => carrier.lose());
  socket.addEventListener("error", () => carrier.lose());
  return carrier;
}

export async function dialWebSocket(
  url: URL,
  token: Token | undefined,
  signal: AbortSignal,
  caCerts: string[] = [],
): Promise<Carrier> {
  const text = typeof token === "function" ? await token() : token;
  signal.throwIfAborted();
  const offer = text && encodeUtf8(text).toBase64({ alphabet: "base64url", omitPadding: true });
  const protocols = offer ? [SUBPROTOCOL, TOKEN_PREFIX + offer] : [SUBPROTOCOL];
  const client = caCerts.length > 0 ? Deno.createHttpClient({ caCerts }) : undefined;
  const socket = client ? new WebSocket(url, { protocols, client }) : new WebSocket(url, protocols);
  const name = url.origin + url.pathname; // The query may hold a credential.
  const carrier = webSocketCarrier(socket, name);
  const giveUp = () => socket.close();
  signal.addEventListener("abort", giveUp);
  try {
    await new Promise((resolve, reject) => {
      const fail = (event: Event) => {
        const why = (event as ErrorEvent).message || "it is down, or refuses our origin or token";
        reject(new ConnectionError(`Cannot connect to ${name}: ${why}`));
      };
      socket.addEventListener("open", resolve);
      socket.addEventListener("error", fail);
      socket.addEventListener("close", fail);
    });
    return Object.assign(carrier, {
      isSecure: url.protocol === "wss:",
      hasNagle: "Deno" in globalThis,
    });
  } finally {
    client?.close();
    signal.removeEventListener("abort", giveUp);
  }
}

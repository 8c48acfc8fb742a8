import { ConnectionError } from "../errors.ts";
import { type WaitOptions, within } from "../waiting.ts";
import { type Address, formatHostPort, isCarrier, toTarget } from "./address.ts";
import type { Carrier } from "./carrier.ts";
import { dialTcp } from "./tcp.ts";
import { dialWebSocket, type Token } from "./websocket.ts";

/** Options of whatever dials. */
export interface DialOptions extends WaitOptions {
  /** For a `ws://` or `wss://` address, what to show to the server's `authenticate`. */
  token?: Token;
}

/** Gives a carrier to `address`. Running out of `timeoutMs` is a `ConnectionError` too. */
export async function dial(address: Address, options: DialOptions): Promise<Carrier> {
  if (isCarrier(address)) return address;
  const to = toTarget(address);
  const isWebSocket = to instanceof URL;
  try {
    return await within(
      `Connecting to ${isWebSocket ? to.origin : formatHostPort(to)}`,
      options,
      (signal) => isWebSocket ? dialWebSocket(to, options.token, signal) : dialTcp(to, signal),
    );
  } catch (cause) {
    if (options.signal?.aborted || !(cause instanceof DOMException)) throw cause;
    throw new ConnectionError(cause.message, { cause });
  }
}

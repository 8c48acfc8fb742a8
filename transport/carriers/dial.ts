import { cannotHonour, type SecurityConf, TLS_KEY } from "../../conf/security_conf.ts";
import { ConnectionError } from "../errors.ts";
import { type WaitOptions, within } from "../waiting.ts";
import { type Address, formatHostPort, isCarrier, toTarget } from "./address.ts";
import { type Carrier, dropCarrier } from "./carrier.ts";
import { dialTcp } from "./tcp.ts";
import { dialWebSocket, type Token } from "./websocket.ts";

/** Options of whatever dials. */
export interface DialOptions extends WaitOptions {
  /** For a `ws://` or `wss://` address, what to show to the server's `authenticate`. */
  token?: Token;
}

/** Gives a carrier to `address`. Running out of `timeoutMs` is a `ConnectionError` too. */
export async function dial(
  address: Address,
  options: DialOptions,
  { tls, caCerts, conf }: Partial<SecurityConf> = {},
): Promise<Carrier> {
  if (isCarrier(address)) return tls ? checkSecure(address) : address;
  const to = toTarget(address);
  const isWebSocket = to instanceof URL;
  if (tls && isWebSocket && to.protocol !== "wss:") throw cannotHonour(TLS_KEY, "use wss://");
  try {
    return await within(
      `Connecting to ${isWebSocket ? to.origin : formatHostPort(to)}`,
      options,
      (signal) =>
        isWebSocket
          ? dialWebSocket(to, options.token, signal, caCerts)
          : dialTcp(to, signal, tls && { caCerts, timeoutMs: conf?.authRTTimeoutMs }),
    );
  } catch (cause) {
    if (options.signal?.aborted || !(cause instanceof DOMException)) throw cause;
    throw new ConnectionError(cause.message, { cause });
  }
}

/** Drops a carrier that is not inside TLS, when the settings ask for that. */
export function checkSecure(carrier: Carrier): Carrier {
  if (carrier.isSecure) return carrier;
  const error = cannotHonour(TLS_KEY, "this carrier is not marked isSecure");
  dropCarrier(carrier, error);
  throw error;
}

import { ConnectionError } from "../errors.ts";
import { type WaitOptions, within } from "../waiting.ts";
import { type Address, formatHostPort, isCarrier, toHostPort } from "./address.ts";
import type { Carrier } from "./carrier.ts";
import { dialTcp } from "./tcp.ts";

/** Gives a carrier to `address`. Running out of `timeoutMs` is a `ConnectionError` too. */
export async function dial(address: Address, options: WaitOptions): Promise<Carrier> {
  if (isCarrier(address)) return address;
  const peer = toHostPort(address);
  const action = `Connecting to ${formatHostPort(peer)}`;
  try {
    return await within(action, options, (signal) => dialTcp(peer, signal));
  } catch (cause) {
    if (options.signal?.aborted || !(cause instanceof DOMException)) throw cause;
    throw new ConnectionError(cause.message, { cause });
  }
}

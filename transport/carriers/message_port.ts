import type { Carrier } from "./carrier.ts";
import { WindowedCarrier } from "./windowed.ts";

/** A carrier over one port of a `MessageChannel`, which it takes over: to a Worker or a frame. */
export function messagePortCarrier(port: MessagePort): Carrier {
  const carrier = new WindowedCarrier({
    send: (message) => port.postMessage(message.buffer, [message.buffer]),
    close: () => port.close(),
  }, "a message port");
  port.onmessage = ({ data }) => carrier.receive(data);
  port.addEventListener("close", () => carrier.lose());
  return carrier;
}

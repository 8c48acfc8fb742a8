import type { Closable } from "../clients.ts";
import { Alarm, ignore } from "../waiting.ts";
import type { Carrier } from "./carrier.ts";

/** Once the peer has ended its side, how long a client has to end its own. */
const LINGER_MS = 10_000;

/** Passes each carrier's bytes to the other, until both have ended or one fails. */
export function bridge(client: Carrier, peer: Carrier): Closable {
  const dropped = new AbortController();
  const destroy = () => dropped.abort();
  const linger = new Alarm(destroy);
  const closed = Promise.all([
    pump(client, peer, dropped.signal).catch(destroy),
    pump(peer, client, dropped.signal).then(
      () => linger.ringBy(performance.now() + LINGER_MS),
      destroy,
    ),
  ]).then(() => linger.clear());
  return { closed, destroy, close: () => (destroy(), closed) };
}

/** Like `pipeTo`, except that its signal does not wait for a write that is stuck. */
async function pump(from: Carrier, to: Carrier, signal: AbortSignal): Promise<void> {
  const [reader, writer] = [from.readable.getReader(), to.writable.getWriter()];
  signal.addEventListener("abort", () => {
    reader.cancel().catch(ignore);
    writer.abort().catch(ignore);
  });
  writer.closed.catch(() => reader.cancel()).catch(ignore);
  for (let chunk; (chunk = (await reader.read()).value);) await writer.write(chunk);
  await writer.close();
}

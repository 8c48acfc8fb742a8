import { PING } from "../protocol/typed/messages.ts";
import { Alarm } from "../transport/waiting.ts";
import type { Channel } from "./channel.ts";

/** Pings a peer that has been silent for `intervalMs`, and drops it after as long again. */
export function keepAlive(channel: Channel, intervalMs: number): void {
  const { connection } = channel.client;
  if (intervalMs === 0 || connection.isClosed) return;
  let pingedAt = -Infinity;
  const alarm = new Alarm(() => {
    const [now, heard] = [performance.now(), connection.lastHeard];
    // A peer that we have stopped reading from gets no answer to its pings, so it gets ours.
    if (!connection.isPaused && now < heard + intervalMs) return alarm.ringBy(heard + intervalMs);
    if (!connection.isPaused && heard < pingedAt) {
      const message = `the peer did not answer a ping within ${Math.round(intervalMs)} ms`;
      return connection.destroy(new DOMException(message, "TimeoutError"));
    }
    pingedAt = connection.isPaused ? -Infinity : now;
    channel.signal(PING, 0);
    alarm.ringBy(now + intervalMs);
  });
  alarm.ringBy(performance.now() + intervalMs);
  connection.hungUp.then(() => alarm.clear());
}

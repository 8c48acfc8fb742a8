// Once a WebSocket is told to close, Deno keeps its descriptor until the peer answers, which a
// peer need never do. There is no public call to end that wait.

import { addTenant, removeTenant } from "../descriptors.ts";
import { Alarm } from "../waiting.ts";

/** Our last messages may still be on their way, and a reset could overtake them. */
const CLOSING_MS = 10_000;

/** Makes an accepted socket's `close` final: after a while, or as soon as descriptors run short. */
export function limitClosing(socket: WebSocket): void {
  const close = socket.close.bind(socket);
  const evict = () => release(socket);
  const tenant = { isMute: true, quietSince: -Infinity, evict };
  const alarm = new Alarm(evict);
  socket.close = (...args) => {
    close(...args);
    addTenant(tenant);
    alarm.ringBy(performance.now() + CLOSING_MS);
  };
  socket.addEventListener("close", () => {
    removeTenant(tenant);
    alarm.clear();
  });
}

/** Does nothing in a Deno whose insides have changed. */
function release(socket: WebSocket): void {
  const key = Object.getOwnPropertySymbols(socket).find((key) => key.description === "[[rid]]");
  const id = key && Reflect.get(socket, key);
  if (typeof id === "number") {
    Reflect.get(Deno, Reflect.get(Deno, "internal"))?.core?.tryClose?.(id);
  }
}

import { assertEquals } from "@std/assert";
import { WindowedCarrier } from "../../transport/carriers/windowed.ts";
import { settled, test, until } from "../helpers.ts";

test("a peer under Nagle's algorithm is answered until what it has heralded comes", async () => {
  let sent = 0;
  const carrier = new WindowedCarrier({ send: () => sent++, close() {} }, "peer");
  carrier.receive(Uint8Array.of(0xc0, 0, 0, 0, 1));
  assertEquals(sent, 1);
  await carrier.writable.getWriter().write(Uint8Array.of(2)); // The rest may be held after this too.
  await until(() => sent >= 4);
  carrier.receive(Uint8Array.of(0x80, 0, 0, 0, 4));
  const before = sent;
  assertEquals(await settled(() => sent), before + 1);
  carrier.lose();
});

// The module that the tests import into a page.

import { messagePortCarrier } from "../../../mod.ts";
import { exercise } from "./exercise.ts";

export { exercise, submit, whoAmI } from "./exercise.ts";

export async function exerciseWorker(url: string) {
  const worker = new Worker(url, { type: "module" });
  const { port1, port2 } = new MessageChannel();
  worker.postMessage(null, [port2]);
  try {
    return await exercise(messagePortCarrier(port1));
  } finally {
    worker.terminate();
  }
}

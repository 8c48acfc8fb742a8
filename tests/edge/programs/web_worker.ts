// A browser's Worker that serves on the port that it is sent.

import { messagePortCarrier, RpcEnv } from "../../../mod.ts";
import { service } from "./service.ts";

addEventListener("message", async (event) => {
  const env = await RpcEnv.create();
  env.setupEndpoint("service", service);
  env.accept(messagePortCarrier((event as MessageEvent).ports[0]));
});

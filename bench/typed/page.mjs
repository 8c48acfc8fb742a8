// Both clients of the browser's benchmark.

import { newWebSocketRpcSession } from "capnweb";
import { RpcClient } from "../../mod.ts";
import { runLine } from "../loops.mjs";
import { callsOf, workloadsOf } from "./workloads.mjs";

const DIALS = {
  "flintwire.ts": async (url) =>
    (await RpcClient.create()).setupEndpointRef(url, { name: "bench" }),
  "capnweb.mjs": newWebSocketRpcSession,
};
const clients = {};

export function ask(program, url, line) {
  clients[url] ??= workloadsOf(async () => callsOf(await DIALS[program](url)));
  return runLine(clients[url], line);
}

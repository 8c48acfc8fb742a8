// Cap'n Web in the typed benchmark: "tcp" or "ws" serves, and with a port it is the client.

import { once } from "node:events";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";
import process from "node:process";
import { serveWorkloads } from "../lines.mjs";
import { BLOCK, callsOf, item, workloadsOf } from "./workloads.mjs";

const require = createRequire(import.meta.url); // Unlike `import`, it looks in NODE_PATH.
const { WebSocket, WebSocketServer } = require("ws");
globalThis.WebSocket = WebSocket;
const { newWebSocketRpcSession, RpcSession, RpcTarget } = require("capnweb");

const [carrier, port] = process.argv.slice(2);
const host = "127.0.0.1";

function streamOf(count, make) {
  let sent = 0;
  return new ReadableStream({
    pull: (output) => sent < count ? output.enqueue(make(sent++)) : output.close(),
  });
}

class Service extends RpcTarget {
  echo(value) {
    return value;
  }
  items(count) {
    return streamOf(count, item);
  }
  blocks(count) {
    return streamOf(count, () => BLOCK);
  }
}

/** Cap'n Web has no TCP transport. This one sends a message a line, and a tick's in one write. */
function lineTransport(socket) {
  let [inbox, taken, partial, outbox, wake] = [[], 0, "", "", undefined];
  socket.setNoDelay(true).setEncoding("utf8").on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    if (lines.length === 0) return;
    [inbox, taken] = [inbox.slice(taken).concat(lines), 0];
    wake?.(inbox[taken++]);
    wake = undefined;
  });
  const flush = () => {
    socket.write(outbox);
    outbox = "";
  };
  return {
    send(message) {
      if (outbox === "") process.nextTick(flush);
      outbox += `${message}\n`;
      return Promise.resolve();
    },
    receive: () =>
      taken < inbox.length
        ? Promise.resolve(inbox[taken++])
        : new Promise((resolve) => wake = resolve),
  };
}

/** Makes `ws`, too, send a tick's messages in one write. */
function coalescing(webSocket, socket) {
  const send = webSocket.send.bind(webSocket);
  webSocket.send = (message) => {
    if (!socket.writableCorked) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    send(message);
  };
  return webSocket;
}

const WS_OPTIONS = { perMessageDeflate: false, skipUTF8Validation: true };

function listen() {
  if (carrier === "tcp") {
    return createServer((socket) => new RpcSession(lineTransport(socket), new Service()))
      .listen(0, host);
  }
  return new WebSocketServer({ host, port: 0, ...WS_OPTIONS }).on(
    "connection",
    (webSocket, { socket }) => newWebSocketRpcSession(coalescing(webSocket, socket), new Service()),
  );
}

async function dial() {
  if (carrier === "tcp") return new RpcSession(lineTransport(connect(+port, host))).getRemoteMain();
  const webSocket = new WebSocket(`ws://${host}:${port}`, WS_OPTIONS);
  const [[{ socket }]] = await Promise.all([once(webSocket, "upgrade"), once(webSocket, "open")]);
  return newWebSocketRpcSession(coalescing(webSocket, socket));
}

if (port === undefined) {
  const server = listen();
  await once(server, "listening");
  console.log(String(server.address().port));
} else {
  await serveWorkloads(workloadsOf(async () => callsOf(await dial())));
}

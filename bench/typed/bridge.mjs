// What one would write in place of the gateway: `ws` piped to the TCP port that it is given.

import { createRequire } from "node:module";
import { connect } from "node:net";
import process from "node:process";
import { pipeline } from "node:stream";

const require = createRequire(import.meta.url); // Unlike `import`, it looks in NODE_PATH.
const { createWebSocketStream, WebSocketServer } = require("ws");

const host = "127.0.0.1";
const server = new WebSocketServer({ host, port: 0, perMessageDeflate: false })
  .on("listening", () => console.log(String(server.address().port)))
  .on("connection", (webSocket) => {
    const near = createWebSocketStream(webSocket);
    pipeline(near, connect({ host, port: +process.argv[2], noDelay: true }), near, () => {});
  });

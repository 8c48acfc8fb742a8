// Serves the page, signs its users in, and lets them attach to a driver. docs/edge.md has the steps.
//
//   deno run -A examples/page/server.ts [PORT] [BUNDLE]

import { RemoteDriver } from "../../mod.ts";

const beside = (name: string) => new URL(name, import.meta.url);
const [port = "8080", bundle = beside("dist/page.js")] = Deno.args;

const FILES = new Map([
  ["/", { type: "text/html", body: await Deno.readTextFile(beside("index.html")) }],
  ["/page.css", { type: "text/css", body: await Deno.readTextFile(beside("page.css")) }],
  ["/page.js", { type: "text/javascript", body: await Deno.readTextFile(bundle) }],
]);

const sessions = new Map<string, string>();

function userOf(request: Request): string | undefined {
  const id = /(?:^|; )session=([^;]+)/.exec(request.headers.get("cookie") ?? "")?.[1];
  return id === undefined ? undefined : sessions.get(id);
}

/** Believes any name. An application checks a password here, or asks its identity provider. */
function signIn(name: string): Response {
  if (name === "" || name.length > 80) return new Response("Bad name\n", { status: 400 });
  const id = crypto.randomUUID();
  sessions.set(id, name);
  const cookie = `session=${id}; HttpOnly; SameSite=Strict; Path=/`;
  return Response.json({ user: name }, { headers: { "set-cookie": cookie } });
}

// The secret guards the driver's TCP port, and never leaves this process.
await using driver = await RemoteDriver.create({
  jobs: beside("jobs.ts"),
  secret: crypto.randomUUID(),
});
const attach = driver.webSocketHandler({ authenticate: userOf });

const server = Deno.serve(
  { hostname: "127.0.0.1", port: +port, onListen() {} },
  (request, info) => {
    const { hostname, origin, pathname, searchParams } = new URL(request.url);
    // Another site could point its own name at this machine.
    if (hostname !== "127.0.0.1" && hostname !== "localhost") {
      return new Response("Unknown host\n", { status: 421 });
    }
    if (pathname === "/driver") return attach(request, info);
    if (pathname === "/session") {
      if (request.method !== "POST") return Response.json({ user: userOf(request) });
      return request.headers.get("origin") === origin
        ? signIn(searchParams.get("name")?.trim() ?? "")
        : new Response("Unknown origin\n", { status: 403 });
    }
    const file = FILES.get(pathname);
    if (!file) return new Response("Not found\n", { status: 404 });
    return new Response(file.body, {
      headers: {
        "content-type": `${file.type}; charset=utf-8`,
        "content-security-policy": "default-src 'self'; connect-src 'self' ws: wss:",
      },
    });
  },
);
console.log(`Open http://127.0.0.1:${server.addr.port}`);
await server.finished;

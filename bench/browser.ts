import { Browser } from "../tests/edge/chromium.ts";
import { Child, pathOf } from "../tests/process.ts";
import { compare, type Run } from "./measure.ts";
import { installPeers, nodeProgram, TYPED } from "./typed.ts";

/** Isolation makes the page's clock tick every 5 µs, and not every 100. */
const ISOLATED = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

export async function benchBrowser(run: Run): Promise<void> {
  const { bundle } = await import("../tests/edge/tools.ts"); // It installs esbuild as it loads.
  const capnWeb = `--alias:capnweb=${await installPeers()}/capnweb/dist/index.js`;
  const script = await bundle("bench/typed/page.mjs", capnWeb);
  await using site = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url }) => {
    const [body, type] = url.endsWith(".js") ? [script, "text/javascript"] : ["", "text/html"];
    return new Response(body, { headers: { ...ISOLATED, "content-type": type } });
  });
  const origin = `http://127.0.0.1:${site.addr.port}`;

  const args = ["run", "-A", pathOf("bench/typed/flintwire.ts"), "ws"];
  await using ours = new Child(Deno.execPath(), args, { env: { PAGE_ORIGIN: origin } });
  await using theirs = (await nodeProgram())("capnweb.mjs", "ws");
  await using browser = await Browser.start();
  await browser.open(origin);
  async function clientOf(program: string, server: Child) {
    const url = `ws://127.0.0.1:${await server.port()}`;
    const ask = (line: string) =>
      browser.evaluate(
        `import("/page.js").then((page) => page.ask(...${JSON.stringify([program, url, line])}))`,
      );
    return { name: "", ask };
  }
  const clients = [await clientOf("flintwire.ts", ours), await clientOf("capnweb.mjs", theirs)];
  await compare(run, clients, TYPED);
}

// Just enough of the DevTools protocol to open a page and run script in it.

import { sleep, until } from "../helpers.ts";
import { Child } from "../process.ts";

const FLAGS = [
  "--headless",
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-first-run",
  "--no-proxy-server",
  "--remote-debugging-port=0",
  ...Deno.uid() === 0 ? ["--no-sandbox"] : [], // It does not start as root otherwise.
];

// deno-lint-ignore no-explicit-any
type Json = any;

function launch(profile: string): Child {
  const command = Deno.env.get("CHROMIUM") || "chromium";
  try {
    return new Child(command, [...FLAGS, `--user-data-dir=${profile}`, "about:blank"]);
  } catch (cause) {
    throw new Error(`Cannot run ${command}: put it on PATH, or its path in CHROMIUM`, { cause });
  }
}

/** A headless Chromium with a new profile and one tab. */
export class Browser implements AsyncDisposable {
  /** What the page has thrown or rejected, and not caught. */
  readonly uncaught: string[] = [];

  readonly #running = new AsyncDisposableStack();
  readonly #waiting = new Map<number, (reply: Json) => void>();
  readonly #loaded = new Set<string>();
  #socket!: WebSocket;
  #sessionId: string | undefined;
  #lastId = 0;

  static async start(): Promise<Browser> {
    const browser = new Browser();
    try {
      await browser.#start();
      return browser;
    } catch (error) {
      await browser[Symbol.asyncDispose]();
      throw error;
    }
  }

  async #start(): Promise<void> {
    const profile = await Deno.makeTempDir();
    this.#running.defer(() => Deno.remove(profile, { recursive: true }));
    const child = this.#running.use(launch(profile));
    let hasExited = false;
    child.process.status.then(() => hasExited = true);
    let address = "";
    while (!/^\d+\n.*[\da-f-]{36}$/.test(address)) {
      if (hasExited) throw new Error(`Chromium has exited:\n${await child.stderr}`);
      await sleep(20);
      address = await Deno.readTextFile(`${profile}/DevToolsActivePort`).catch(() => "");
    }

    const socket = this.#socket = new WebSocket(`ws://127.0.0.1:${address.replace("\n", "")}`);
    const closed = new Promise((resolve) => socket.onclose = resolve).then(() => {
      for (const settle of this.#waiting.values()) settle({ error: { message: "it has closed" } });
    });
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    await new Promise((resolve, reject) =>
      Object.assign(socket, { onopen: resolve, onerror: reject })
    );
    this.#running.defer(async () => {
      socket.send(JSON.stringify({ id: 0, method: "Browser.close" }));
      await Promise.all([closed, child.process.status]);
    });

    const { targetId } = await this.send("Target.createTarget", { url: "about:blank" });
    const attached = await this.send("Target.attachToTarget", { targetId, flatten: true });
    this.#sessionId = attached.sessionId;
    await this.send("Page.enable");
    await this.send("Runtime.enable");
    await this.send("Page.setLifecycleEventsEnabled", { enabled: true });
  }

  #receive({ id, method, params, ...reply }: Json): void {
    if (method === "Page.lifecycleEvent" && params.name === "load") {
      this.#loaded.add(params.loaderId);
    }
    if (method === "Runtime.exceptionThrown") this.uncaught.push(describe(params.exceptionDetails));
    this.#waiting.get(id)?.(reply);
    this.#waiting.delete(id);
  }

  async send(method: string, params = {}): Promise<Json> {
    const id = ++this.#lastId;
    this.#socket.send(JSON.stringify({ id, method, params, sessionId: this.#sessionId }));
    const { result, error } = await new Promise<Json>((settle) => this.#waiting.set(id, settle));
    if (error) throw new Error(`Chromium has failed ${method}: ${error.message}`);
    return result;
  }

  async open(url: string): Promise<void> {
    const { loaderId, errorText } = await this.send("Page.navigate", { url });
    if (errorText) throw new Error(`Cannot open ${url}: ${errorText}`);
    await until(() => this.#loaded.has(loaderId), url);
  }

  /** The value of an expression, awaited and as JSON. */
  async evaluate(expression: string): Promise<Json> {
    const options = { expression, awaitPromise: true, returnByValue: true };
    const { result, exceptionDetails } = await this.send("Runtime.evaluate", options);
    if (exceptionDetails) throw new Error(describe(exceptionDetails));
    return result.value;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#running.disposeAsync();
  }
}

function describe({ exception, text }: Json): string {
  return exception?.description ?? text;
}

import { VERSION_ENDPOINT } from "../protocol/typed/messages.ts";
import { RpcError } from "../transport/errors.ts";
import type { ErrorListener } from "../transport/failures.ts";
import { ignore, type WaitOptions, within } from "../transport/waiting.ts";
import { Endpoint } from "./endpoint.ts";
import type { CallContext, EndpointOptions, Interceptor } from "./types.ts";

/** The endpoint that says whether another exists. Every environment of Spark's has it. */
export const VERIFIER = "endpoint-verifier";

/** How long stopping waits for methods that are still running, unless it is told. */
const STOP_PATIENCE_MS = 10_000;

/** An environment's endpoints by name. */
export class Dispatcher {
  readonly #endpoints = new Map<string, Endpoint>();

  constructor(readonly intercept: Interceptor | undefined, readonly onError: ErrorListener) {}

  get names(): string[] {
    return [...this.#endpoints.keys()];
  }

  has(name: string): boolean {
    return this.#endpoints.has(name) || name === VERIFIER || name === VERSION_ENDPOINT;
  }

  add(name: string, target: object, options: EndpointOptions): void {
    if (typeof name !== "string" || name === "" || typeof target !== "object" || target === null) {
      throw new TypeError("Cannot set up an endpoint without a name and an object");
    }
    if (this.has(name)) throw new TypeError(`There is already an endpoint named ${name}`);
    this.#endpoints.set(name, new Endpoint(name, target, options, (e) => this.#report(name, e)));
  }

  async remove(name: string, options: WaitOptions = {}): Promise<void> {
    const endpoint = this.#endpoints.get(name);
    if (!endpoint) return;
    this.#endpoints.delete(name);
    const limits = { timeoutMs: STOP_PATIENCE_MS, ...options };
    if (endpoint.options.onStop) await within("", limits, () => endpoint.idle()).catch(ignore);
    await this.#hook(name, () => endpoint.options.onStop?.());
  }

  dispatch(call: CallContext & { args: unknown[]; side: "server" }): unknown {
    if (!this.intercept) return this.#invoke(call);
    return this.intercept(call, () => Promise.try(() => this.#invoke(call)));
  }

  /** Calls a hook of every endpoint. */
  announce(hook: (options: EndpointOptions) => unknown): void {
    for (const [name, { options }] of this.#endpoints) this.#hook(name, () => hook(options));
  }

  #invoke(call: CallContext & { args: unknown[] }): unknown {
    const endpoint = this.#endpoints.get(call.endpoint);
    if (!endpoint) throw notFound(call.endpoint);
    return endpoint.invoke(call, call.args);
  }

  #hook(name: string, run: () => unknown): Promise<unknown> {
    return Promise.try(run).catch((error) => this.#report(name, error));
  }

  #report(name: string, error: unknown): void {
    this.onError(error, { address: `endpoint ${name}` });
  }
}

/** In the words of Spark's `Dispatcher`. */
export function notFound(name: string): RpcError {
  return new RpcError(`Could not find ${name.slice(0, 200)}.`, { code: "not_found" });
}

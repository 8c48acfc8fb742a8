import { messageOf, RpcError } from "../errors.ts";

// deno-lint-ignore no-explicit-any
type Methods = Record<string, (...args: any[]) => unknown>;

type Message =
  | { id: number; method: string; args: unknown[] }
  | { id: number; value?: unknown; error?: { name: string; message: string; code?: string } };

/** Calls between a Worker and its owner. Endpoints would do it too, but take longer to load. */
export class Link<Theirs extends Methods> {
  readonly #port: Worker;
  readonly #pending = new Map<number, PromiseWithResolvers<unknown>>();
  #lastId = 0;
  #failure: Error | undefined;

  constructor(port: Worker, ours: Methods) {
    this.#port = port;
    // Not `onmessage`, which a user's module may set too.
    port.addEventListener("message", (event) => {
      const { data } = event as MessageEvent<Message>;
      const { id } = data;
      if (!("method" in data)) return this.#settle(data);
      Promise.try(ours[data.method], ...data.args).then(
        (value) => port.postMessage({ id, value }),
        (error) => {
          const { name = "Error", code } = Object(error);
          port.postMessage({ id, error: { name, code, message: messageOf(error) } });
        },
      );
    });
  }

  /** A `MessagePort` among the arguments is handed over. An error keeps its name and message. */
  call<Name extends keyof Theirs>(
    method: Name,
    ...args: Parameters<Theirs[Name]>
  ): Promise<Awaited<ReturnType<Theirs[Name]>>> {
    if (this.#failure) return Promise.reject(this.#failure);
    const [id, answer] = [++this.#lastId, Promise.withResolvers<unknown>()];
    this.#pending.set(id, answer);
    this.#port.postMessage({ id, method, args }, args.filter((it) => it instanceof MessagePort));
    return answer.promise as Promise<Awaited<ReturnType<Theirs[Name]>>>;
  }

  /** The other side has gone. Fails the calls under way, and all later ones. */
  fail(failure: Error): void {
    this.#failure = failure;
    for (const { reject } of this.#pending.values()) reject(failure);
    this.#pending.clear();
  }

  #settle({ id, value, error }: Exclude<Message, { method: string }>): void {
    const answer = this.#pending.get(id);
    this.#pending.delete(id);
    if (!error) answer?.resolve(value);
    else if (error.name === "RpcError") answer?.reject(new RpcError(error.message, error));
    else answer?.reject(Object.assign(new Error(error.message), { name: error.name }));
  }
}

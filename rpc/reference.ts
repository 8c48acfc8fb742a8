import type { CallSettings } from "../conf/rpc_conf.ts";
import { ignore } from "../transport/waiting.ts";
import { prepareCall } from "./outgoing_calls.ts";
import type { Route } from "./route.ts";
import { ASK_METHOD, SEND_METHOD } from "./spark_messages.ts";
import type { CallOptions, Interceptor, Remote } from "./types.ts";

/** What lies behind a reference. */
interface Target {
  readonly route: Route;
  readonly name: string;
  readonly conf: CallSettings;
  readonly intercept: Interceptor | undefined;
  readonly options: CallOptions;
}

const TARGET = Symbol();

/** Not a plain object, so that the value codec refuses a reference and does not send `{}`. */
class EndpointRef {}

export function createReference<T>(target: Target): Remote<T> {
  const methods = new Map<string, (...args: unknown[]) => unknown>();
  return new Proxy(new EndpointRef(), {
    get(_, name) {
      if (typeof name === "symbol") return name === TARGET ? target : undefined;
      if (name === "then" || name === "toJSON") return undefined;
      let method = methods.get(name);
      if (!method) methods.set(name, method = (...args) => invoke(target, name, args, false));
      return method;
    },
  }) as Remote<T>;
}

/**
 * The same reference, whose calls have these options.
 *
 * @example
 * ```ts
 * import { assertRejects } from "@std/assert";
 * import { RpcEnv } from "../mod.ts";
 * const slow = { never: () => new Promise<void>(() => {}) };
 * await using env = await RpcEnv.create({ port: 0 });
 * env.setupEndpoint("slow", slow);
 * const remote = await env.setupEndpointRef<typeof slow>(`spark://slow@127.0.0.1:${env.port}`);
 * await assertRejects(() => withOptions(remote, { timeoutMs: 10 }).never(), DOMException);
 * ```
 */
export function withOptions<Reference extends object>(
  reference: Reference,
  options: CallOptions,
): Reference {
  return createReference(targetOf(reference, options)) as Reference;
}

/**
 * Spark's `ask`, which an endpoint answers in `receiveAndReply`. A JVM takes a string, a boolean,
 * a `Uint8Array` or null.
 */
export function ask<Answer = unknown>(
  reference: object,
  message: unknown,
  options?: CallOptions,
): Promise<Answer> {
  return invoke(targetOf(reference, options), ASK_METHOD, [message], false) as Promise<Answer>;
}

/** Spark's `send`, which an endpoint takes in `receive`. It resolves when the message is written. */
export function send(reference: object, message: unknown, options?: CallOptions): Promise<void> {
  return invoke(targetOf(reference, options), SEND_METHOD, [message], true) as Promise<void>;
}

function targetOf(reference: object, more: CallOptions = {}): Target {
  const target = (reference as { [TARGET]?: Target })?.[TARGET];
  if (!target) throw new TypeError("Expected a reference from setupEndpointRef or endpointRef");
  const { signal, timeoutMs, metadata } = target.options;
  const options = {
    signal: signal && more.signal ? AbortSignal.any([signal, more.signal]) : signal ?? more.signal,
    timeoutMs: more.timeoutMs ?? timeoutMs,
    metadata: (metadata || more.metadata) && { ...metadata, ...more.metadata },
  };
  return { ...target, options };
}

/** The result is a promise that can also be iterated, since only the far side knows which it is. */
function invoke(
  target: Target,
  method: string,
  args: unknown[],
  isOneWay: boolean,
): Promise<unknown> {
  const { name: endpoint, intercept, options } = target;
  let result: Promise<unknown>;
  if (intercept) {
    const call = {
      side: "client",
      endpoint,
      method,
      args,
      metadata: { ...options.metadata },
    } as const;
    const next = () => transmit(target, method, call.args, call.metadata, isOneWay);
    result = Promise.try(intercept, call, next);
  } else result = transmit(target, method, args, options.metadata, isOneWay);
  // A stream may be iterated long after it has failed to open, or never.
  result.catch(ignore);
  (result as Promise<unknown> & AsyncIterable<unknown>)[Symbol.asyncIterator] = iterate;
  return result;
}

function transmit(
  { route, name: endpoint, conf, options }: Target,
  method: string,
  args: readonly unknown[],
  metadata: CallOptions["metadata"],
  isOneWay: boolean,
): Promise<unknown> {
  try {
    const call = prepareCall({ endpoint, method, metadata }, args, isOneWay);
    // The default covers opening a stream and not its life, which an upload's answer waits for.
    const timeoutMs = options.timeoutMs ?? (call.hasStreams ? 0 : conf.askTimeoutMs);
    return route.use(
      { signal: options.signal, timeoutMs },
      (session, rest) => session.call(call, rest),
    );
  } catch (error) {
    return Promise.reject(error);
  }
}

function iterate(this: Promise<unknown>): AsyncIterator<unknown> {
  let items: AsyncIterator<unknown> | undefined;
  const opened = this.then((stream) => {
    items = (stream as AsyncIterable<unknown>)?.[Symbol.asyncIterator]?.();
    if (!items) throw new TypeError("Cannot iterate the result: the method gave no stream");
    return items;
  });
  opened.catch(ignore);
  return {
    next: () => items ? items.next() : opened.then((items) => items.next()),
    return: () => opened.then((items) => items.return!(), () => ({ done: true, value: undefined })),
  };
}

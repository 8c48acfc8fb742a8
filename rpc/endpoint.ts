import { RpcError } from "../transport/errors.ts";
import { ignore, isThenable } from "../transport/waiting.ts";
import { inContext } from "./call_context.ts";
import type { CallContext, EndpointOptions, StandardSchema } from "./types.ts";

type Method = (...args: unknown[]) => unknown;
type Checked = Awaited<ReturnType<StandardSchema["~standard"]["validate"]>>;

/** A user's object, with the methods that peers may call, and the rules for calling them. */
export class Endpoint {
  readonly #target: object;
  readonly #methods: ReadonlyMap<string, Method>;
  readonly #schemas: ReadonlyMap<string, readonly StandardSchema[] | undefined>;
  /** What the next call waits for: the start, and if serial the call before it. */
  #turn: Promise<unknown> | undefined;
  #startFailure: RpcError | undefined;
  #running = 0;
  #onIdle: (() => void) | undefined;

  constructor(
    name: string,
    target: object,
    readonly options: EndpointOptions,
    report: (error: unknown) => void,
  ) {
    this.#target = target;
    this.#methods = methodsOf(target);
    this.#schemas = new Map(Object.entries(options.validate ?? {}));
    // A misspelt name would leave the real method unchecked.
    const stray = [...this.#schemas.keys()].find((method) => !this.#methods.has(method));
    if (stray !== undefined) {
      throw new TypeError(`Cannot validate ${name}.${stray}: no such method`);
    }
    if (!options.onStart) return;
    const started: Promise<unknown> = this.#turn = Promise.try(() => options.onStart!()).catch(
      (error) => {
        this.#startFailure = new RpcError(`Endpoint ${name} failed to start`, {
          code: "unavailable",
        });
        report(error);
      },
    ).then(() => this.#turn === started && (this.#turn = undefined));
  }

  /** Gives the method's own result if nothing has to be awaited first. */
  invoke(call: CallContext, args: unknown[]): unknown {
    const method = this.#methods.get(call.method);
    if (!method) {
      const message = `Endpoint ${call.endpoint} has no method ${call.method.slice(0, 200)}`;
      throw new RpcError(message, { code: "not_found" });
    }
    const run = () => this.#run(call, method, args);
    const result = this.#turn || this.options.serial ? this.#inTurn(call, run) : run();
    if (!isThenable(result)) return result;
    this.#running++;
    return Promise.resolve(result).finally(() => --this.#running === 0 && this.#onIdle?.());
  }

  /** Resolves when it has started and no method is running. */
  async idle(): Promise<void> {
    await this.#turn;
    if (this.#running > 0) await new Promise<void>((resolve) => this.#onIdle = resolve);
  }

  #run(call: CallContext, method: Method, args: unknown[]): unknown {
    if (this.#startFailure) throw this.#startFailure;
    const schemas = this.#schemas.get(call.method);
    const apply = (args: unknown[]) => inContext(call, () => method.apply(this.#target, args));
    if (!schemas) return apply(args);
    // Awaited only if it must be, so that a checked call does not fall behind later ones.
    const results = schemas.map((schema, index) => schema["~standard"].validate(args[index]));
    if (!results.some(isThenable)) return apply((results as Checked[]).map(outputOf));
    return Promise.all(results).then((results) => apply(results.map(outputOf)));
  }

  #inTurn(call: CallContext, run: () => unknown): Promise<unknown> {
    const result = Promise.resolve(this.#turn).then(() => (call.signal.throwIfAborted(), run()));
    if (this.options.serial) this.#turn = result.then(ignore, ignore);
    return result;
  }
}

/** The object's own functions and its classes', but no getter and nothing that is built in. */
export function methodsOf(target: object): Map<string, Method> {
  const methods = new Map<string, Method>();
  const seen = new Set(Object.getOwnPropertyNames(Object.prototype)).add("__proto__");
  for (let level = target; level && !isBuiltIn(level); level = Object.getPrototypeOf(level)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(level))) {
      if (typeof value === "function" && !seen.has(name)) methods.set(name, value);
      seen.add(name);
    }
  }
  return methods;
}

function isBuiltIn(prototype: object): boolean {
  const name = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value?.name;
  return name !== undefined && Reflect.get(globalThis, name)?.prototype === prototype;
}

function outputOf({ value, issues }: Checked, index: number): unknown {
  if (!issues) return value;
  const data = issues.slice(0, 100).map(({ message, path = [] }) => ({
    message,
    path: [index, ...path.map((step) => typeof step === "object" ? step.key : step)]
      .map((step) => typeof step === "number" ? step : String(step)),
  }));
  const first = data.length > 0 ? `${data[0].path.join(".")}: ${data[0].message}` : index;
  throw new RpcError(`Invalid argument ${first}`, { code: "invalid_argument", data });
}

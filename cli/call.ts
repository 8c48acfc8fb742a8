import { concat } from "../protocol/byte_writer.ts";
import { toTarget } from "../transport/carriers/address.ts";
import { RpcError } from "../transport/errors.ts";
import { checkFrameSize } from "../transport/payload.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import { TransportContext } from "../transport/transport_context.ts";
import { delay, ignore, within } from "../transport/waiting.ts";
import { type Arguments, asUsage, type Command, UsageError } from "./command.ts";
import { formatJson, parseJsonOperand } from "./json.ts";
import {
  APP_OPTION,
  CONF_OPTIONS,
  endpointOf,
  loadConf,
  TIMEOUT_OPTION,
  withTimeout,
} from "./settings.ts";
import { print } from "./terminal.ts";

/** How long a server has to refuse a one-way message, if it does not hang up first. */
const REFUSAL_MS = 500;

const BATCH_LENGTH = 64 * 1024;

export const command: Command = {
  operands: "ADDRESS [METHOD|TEXT] [JSON...]",
  description:
    `With spark://NAME@HOST:PORT, calls METHOD with JSON arguments and prints the result as JSON, or a
stream's items a line each. With no NAME, sends TEXT or standard input and prints the answer.`,
  options: {
    "one-way": { help: "Send TEXT as a message that has no answer." },
    ...TIMEOUT_OPTION,
    ...APP_OPTION,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const [address] = args.operands;
    asUsage(() => toTarget(address));
    await (endpointOf(address) ? callMethod : sendBytes)(args, withTimeout(args, stop));
  },
};

async function callMethod(args: Arguments, signal: AbortSignal): Promise<void> {
  const [address, method, ...json] = args.operands;
  if (method === undefined) throw new UsageError("METHOD is missing");
  if (args.has("one-way")) throw new UsageError("--one-way is for an address with no NAME@");
  const values = json.map(parseJsonOperand);
  const [{ RpcEnv }, { withOptions }] = await Promise.all([
    import("../rpc/rpc_env.ts"),
    import("../rpc/reference.ts"),
  ]);
  const env = await RpcEnv.create({
    conf: await loadConf(args),
    onError: ignore,
    appId: args.get("app-id"),
  });
  const remote = await env.setupEndpointRef(address, { name: endpointOf(address), signal });
  const timeoutMs = args.has("timeout") ? 0 : undefined;
  const result = await withOptions(remote, { signal, timeoutMs })[method](...values);
  const items = result?.[Symbol.asyncIterator] ? result : result === undefined ? [] : [result];
  await print(ReadableStream.from(linesOf(ReadableStream.from(items))), signal);
  await env.close({ signal });
}

/** The items that are ready go out together, since a write costs far more than a line. */
async function* linesOf(items: AsyncIterable<unknown>): AsyncGenerator<Uint8Array> {
  const source = items[Symbol.asyncIterator]();
  for (let next = source.next(); !(await next).done;) {
    const pause = delay(0);
    let text = "";
    while (text.length < BATCH_LENGTH) {
      const ready = await Promise.race([next, pause]).catch(ignore); // It is thrown above.
      if (!ready || ready.done) break;
      text += `${formatJson(ready.value)}\n`;
      (next = source.next()).catch(ignore);
    }
    yield new TextEncoder().encode(text);
  }
}

async function sendBytes(args: Arguments, signal: AbortSignal): Promise<void> {
  const [address, text, ...rest] = args.operands;
  if (rest.length > 0) throw new UsageError("to call a method, use spark://NAME@HOST:PORT");
  const context = new TransportContext(await loadConf(args), {}, {
    onError: ignore,
    appId: args.get("app-id"),
  });
  const body = text === undefined
    ? await readInput(context.conf.maxFrameBytes, signal)
    : new TextEncoder().encode(text);

  const client = await context.createClient(address, { signal });
  if (args.has("one-way")) await sendOneWay(client, body, signal);
  else await print(ReadableStream.from([await client.sendRpc(body, { signal })]), signal);
  await client.close({ signal });
}

/** A server that refuses us says so before it hangs up, which `close` would not listen for. */
async function sendOneWay(client: TransportClient, body: Uint8Array, signal: AbortSignal) {
  await client.send(body, { signal });
  client.connection.parts.pipeline.end().catch(ignore);
  const error = await within("", { signal, timeoutMs: REFUSAL_MS }, () => client.closed).catch(
    ignore,
  );
  if (error?.cause instanceof RpcError) throw error.cause;
}

async function readInput(maxFrameBytes: number, signal: AbortSignal): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  const write = (chunk: Uint8Array) => {
    checkFrameSize(size += chunk.length, maxFrameBytes);
    chunks.push(chunk);
  };
  await Deno.stdin.readable.pipeTo(new WritableStream({ write }), { signal, preventCancel: true });
  return concat(chunks);
}

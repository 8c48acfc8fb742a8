import { concat } from "../protocol/byte_writer.ts";
import { toHostPort } from "../transport/carriers/address.ts";
import { checkFrameSize } from "../transport/payload.ts";
import { TransportContext } from "../transport/transport_context.ts";
import { ignore } from "../transport/waiting.ts";
import { asUsage, type Command } from "./command.ts";
import { CONF_OPTIONS, loadConf, TIMEOUT_OPTION, withTimeout } from "./settings.ts";
import { print } from "./terminal.ts";

export const command: Command = {
  operands: "ADDRESS [TEXT]",
  description: "Sends TEXT, or else standard input, to spark://HOST:PORT and prints the answer.",
  options: {
    "one-way": { help: "Send a message that has no answer." },
    ...TIMEOUT_OPTION,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const [address, text] = args.operands;
    const peer = asUsage(() => toHostPort(address));
    const context = new TransportContext(await loadConf(args), {}, { onError: ignore });
    const signal = withTimeout(args, stop);
    const body = text === undefined
      ? await readInput(context.conf.maxFrameBytes, signal)
      : new TextEncoder().encode(text);

    const client = await context.createClient(peer, { signal });
    if (args.has("one-way")) await client.send(body, { signal });
    else await print(ReadableStream.from([await client.sendRpc(body, { signal })]), signal);
    await client.close({ signal });
  },
};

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

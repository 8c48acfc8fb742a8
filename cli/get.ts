import { splitStreamUrl, toTarget } from "../transport/carriers/address.ts";
import { TransportContext } from "../transport/transport_context.ts";
import { ignore } from "../transport/waiting.ts";
import { asUsage, type Command } from "./command.ts";
import { formatBytes, ProgressBar } from "./progress_bar.ts";
import { saveFile } from "./save_file.ts";
import { APP_OPTION, CONF_OPTIONS, loadConf, TIMEOUT_OPTION, withTimeout } from "./settings.ts";
import { print } from "./terminal.ts";

export const command: Command = {
  operands: "URL [STREAM]",
  description: "Downloads spark://HOST:PORT/files/NAME, or STREAM from spark://HOST:PORT.",
  options: {
    output: { value: "FILE", short: "-o", help: "Save to FILE in place of standard output." },
    ...TIMEOUT_OPTION,
    ...APP_OPTION,
    ...CONF_OPTIONS,
  },

  async run(args, stop) {
    const [peer, streamId] = asUsage(() => locate(args.operands));
    const output = args.get("output") ?? "-";
    const context = new TransportContext(await loadConf(args), {}, {
      onError: ignore,
      appId: args.get("app-id"),
    });
    const signal = withTimeout(args, stop);

    const client = await context.createClient(peer, { signal });
    const download = await client.stream(streamId, { signal });
    // What a pipe leads to may print on the same terminal, and a small download needs no bar.
    const isShown = output !== "-" || (!Deno.stdout.isTerminal() && download.byteCount > 2 ** 20);
    using bar = new ProgressBar({ hidden: !isShown });
    const counted = download.pipeThrough(showProgress(bar, download.byteCount));
    await (output === "-" ? print(counted, signal) : saveFile(output, counted, signal));
    await client.close({ signal });
  },
};

/** With a STREAM, all of the URL is the address, so that a WebSocket's may have a path. */
function locate([url, stream]: readonly string[]): [address: string, streamId: string] {
  const [address, streamId] = stream === undefined ? splitStreamUrl(url) : [url, stream];
  toTarget(address);
  if (streamId === "") throw new Error("name one stream, as in spark://HOST:PORT/files/NAME");
  return [address, streamId];
}

function showProgress(bar: ProgressBar, total: number): TransformStream<Uint8Array, Uint8Array> {
  const start = performance.now();
  let done = 0;
  const label = () => {
    const rate = formatBytes(done / (performance.now() - start) * 1000);
    return `${formatBytes(done)} of ${formatBytes(total)}, ${rate}/s`;
  };
  return new TransformStream({
    transform(chunk, output) {
      bar.update(done += chunk.length, total, label);
      output.enqueue(chunk);
    },
  });
}

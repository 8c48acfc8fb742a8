import { messageOf } from "../transport/errors.ts";
import { type ErrorContext, printable } from "../transport/failures.ts";

/** Writes an error as one line. A JVM's failure is a whole stack trace, whose first line says it. */
export function warn(error: unknown, context?: ErrorContext): void {
  const id = context?.id ? `internal error ${context.id}: ` : "";
  const [line] = messageOf(error).split(/\r?\n\s+at /);
  console.error("%s", `flintwire: ${id}${printable(line)}`);
}

/** Copies bytes to standard output: exactly, or as harmless text if that is a terminal. */
export function print(bytes: ReadableStream<Uint8Array>, signal: AbortSignal): Promise<void> {
  const output = Deno.stdout.isTerminal() ? bytes.pipeThrough(toDisplay()) : bytes;
  return output.pipeTo(Deno.stdout.writable, { signal, preventClose: true, preventAbort: true });
}

function toDisplay(): TransformStream<Uint8Array, Uint8Array> {
  const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
  const display = (text: string) => encoder.encode(text.replace(/[^\t\n]+/g, printable));
  let endsLine = true;
  return new TransformStream({
    transform(chunk, output) {
      if (chunk.length > 0) endsLine = chunk.at(-1) === 0x0a;
      output.enqueue(display(decoder.decode(chunk, { stream: true })));
    },
    flush: (output) => output.enqueue(display(decoder.decode() + (endsLine ? "" : "\n"))),
  });
}

export function aborted(signal: AbortSignal): Promise<unknown> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", resolve));
}

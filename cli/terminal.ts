import { messageOf, withoutStack } from "../transport/errors.ts";
import { type ErrorContext, printable } from "../transport/failures.ts";
import { within } from "../transport/waiting.ts";

/** An error whose message is worth showing on all of its lines. */
export class WithDetails extends Error {}

/** A prompt takes Ctrl-C for itself by setting this. Otherwise it stops the command. */
export const interrupts: { onInterrupt?: () => void } = {};

/** Escapes every control character but tabs and line ends. */
export function harmless(text: string): string {
  return text.replace(/[^\t\n]+/g, printable);
}

/** Writes an error as one line. */
export function warn(error: unknown, context?: ErrorContext): void {
  if (error instanceof WithDetails) {
    return console.error("%s", `flintwire: ${harmless(error.message)}`);
  }
  const id = context?.id ? `internal error ${context.id}: ` : "";
  console.error("%s", `flintwire: ${id}${printable(withoutStack(messageOf(error)))}`);
}

/** Copies bytes to standard output: exactly, or as harmless text if that is a terminal. */
export function print(bytes: ReadableStream<Uint8Array>, signal: AbortSignal): Promise<void> {
  const output = Deno.stdout.isTerminal() ? bytes.pipeThrough(toDisplay()) : bytes;
  const options = { preventClose: true, preventAbort: true };
  // A pipe's own signal would wait for a write that its reader never takes.
  return within("Printing", { signal }, () => output.pipeTo(Deno.stdout.writable, options));
}

function toDisplay(): TransformStream<Uint8Array, Uint8Array> {
  const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
  const display = (text: string) => encoder.encode(harmless(text));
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

// Stands in for @std/streams where JSR cannot be reached. `deno task test:jsr` uses the real one.

export function toArrayBuffer(stream: ReadableStream<Uint8Array>): Promise<ArrayBuffer> {
  return Array.fromAsync(stream).then((chunks) => new Blob(chunks as BlobPart[]).arrayBuffer());
}

export async function toText(stream: ReadableStream<Uint8Array>): Promise<string> {
  return new TextDecoder().decode(await toArrayBuffer(stream));
}

export class TextLineStream extends TransformStream<string, string> {
  constructor() {
    let rest = "";
    super({
      transform(text, output) {
        const lines = (rest + text).split(/\r?\n/);
        rest = lines.pop()!;
        for (const line of lines) output.enqueue(line);
      },
      flush(output) {
        if (rest) output.enqueue(rest);
      },
    });
  }
}

import type { Bytes } from "../protocol/byte_reader.ts";
import type { ByteStream } from "../transport/connection/raw_body.ts";
import { openFile } from "../transport/files.ts";
import { type ByteSource, closeSource, toSource } from "../transport/payload.ts";
import { ignore } from "../transport/waiting.ts";

/** A block that has arrived whole. Read it once, before you ask for the next. */
export class FetchedBlock {
  /** In bytes. */
  readonly size: number;
  readonly #data: Bytes | ByteSource;
  #isReadable = true;

  /** @internal */
  constructor(readonly id: string, data: Bytes | ByteSource) {
    this.#data = data;
    this.size = data instanceof Uint8Array ? data.length : data.size;
  }

  /** All of it, in memory. */
  async bytes(): Promise<Bytes> {
    const data = this.#take();
    return data instanceof Uint8Array ? data : await new Response(data.stream()).bytes();
  }

  /** For a block that may be too large for that. */
  stream(): ReadableStream<Uint8Array> {
    return toSource(this.#take()).stream();
  }

  /** @internal */
  release(): void {
    this.#isReadable = false;
    if (!(this.#data instanceof Uint8Array)) closeSource(this.#data);
  }

  /** Small blocks keep the rule too, so that code which works on them works on large ones. */
  #take(): Bytes | ByteSource {
    if (!this.#isReadable) {
      throw new TypeError(`Cannot read ${this.id} twice, or after the next block`);
    }
    this.#isReadable = false;
    return this.#data;
  }
}

/**
 * Takes in a whole stream, so that a retry never shows to its reader. Past `maxBytes` it goes to a
 * temporary file, which has no name once it is written.
 */
export async function gather(stream: ByteStream, maxBytes: number): Promise<Bytes | ByteSource> {
  if (stream.byteCount <= maxBytes) return await new Response(stream).bytes();
  let path: string | undefined;
  try {
    await Deno.writeFile(path = await Deno.makeTempFile({ prefix: "flintwire-block-" }), stream);
    return await openFile(path);
  } finally {
    if (path) await Deno.remove(path);
    if (!stream.locked) await stream.cancel().catch(ignore);
  }
}

import type { Bytes } from "../../protocol/byte_reader.ts";
import { BODY_BUFFER_BYTES } from "./limits.ts";
import { Queue } from "./queue.ts";

/**
 * A download or an upload as it arrives. It is a byte stream, so a BYOB reader can take it into
 * one buffer that it uses again and again, which is faster than a new chunk for each read.
 */
export interface ByteStream extends ReadableStream<Bytes> {
  /** The size that the sender announced. The stream gives exactly that much, or fails. */
  readonly byteCount: number;
}

/** What a body tells its connection. */
export interface RawBodyEvents {
  /** The consumer has made room. */
  drained(): void;
  /** The consumer has left before the end. The rest is dropped as it arrives. */
  cancelled(reason: unknown): void;
}

/** Stands for the cost of a chunk object, so that tiny chunks cannot pile up. */
const CHUNK_OVERHEAD_BYTES = 256;

/** The unframed bytes after a message, as a stream. Nothing else arrives until they end. */
export class RawBody {
  readonly stream: ByteStream;
  /** Resolves when no more bytes will arrive. */
  readonly ended: Promise<void>;

  readonly #events: RawBodyEvents;
  readonly #end: () => void;
  #chunks = new Queue<Bytes>();
  #queuedBytes = 0;
  #remaining: number;
  #isWanted = false;
  /** Unset once the consumer can take no more. */
  #output: ReadableByteStreamController | undefined;

  constructor(byteCount: number, events: RawBodyEvents) {
    this.#events = events;
    this.#remaining = byteCount;
    ({ promise: this.ended, resolve: this.#end } = Promise.withResolvers<void>());
    const stream = new ReadableStream({
      type: "bytes",
      start: (output) => void (this.#output = output),
      pull: () => {
        this.#isWanted = true;
        this.#deliver();
        if (this.isArriving) events.drained();
      },
      cancel: (reason) => {
        this.#output = undefined;
        if (this.isArriving) events.cancelled(reason);
        this.discard(reason);
      },
    });
    this.stream = Object.assign(stream, { byteCount });
    if (byteCount === 0) this.#end();
  }

  get isArriving(): boolean {
    return this.#remaining > 0;
  }

  /** Whether reading has to wait for the consumer. */
  get isBlocked(): boolean {
    return this.isArriving && this.#queuedBytes >= BODY_BUFFER_BYTES;
  }

  /** Takes over `bytes`, which must have their buffer to themselves. */
  push(bytes: Bytes): void {
    this.#remaining -= bytes.length;
    if (!this.isArriving) this.#end();
    if (!this.#output) return;
    this.#chunks.push(bytes);
    this.#queuedBytes += bytes.length + CHUNK_OVERHEAD_BYTES;
    this.#deliver();
  }

  /** Fails the stream, and drops the rest as it arrives. */
  discard(reason: unknown): void {
    this.#output?.error(reason);
    this.#output = undefined;
    this.#chunks = new Queue();
    this.#queuedBytes = 0;
    this.#events.drained();
  }

  /** The connection is gone. A body that has arrived whole stays readable. */
  fail(reason: unknown): void {
    if (!this.isArriving) return;
    this.#remaining = 0;
    this.discard(reason);
    this.#end();
  }

  #deliver(): void {
    const output = this.#output;
    if (!output || !this.#isWanted) return;
    const chunk = this.#chunks.shift();
    if (chunk) {
      this.#queuedBytes -= chunk.length + CHUNK_OVERHEAD_BYTES;
      this.#isWanted = false;
      give(output, chunk);
    } else if (!this.isArriving) {
      this.#output = undefined;
      output.close();
      output.byobRequest?.respond(0);
    }
  }
}

function give(output: ReadableByteStreamController, chunk: Bytes): void {
  const request = output.byobRequest;
  const view = request?.view as Uint8Array | undefined;
  if (!view || view.length < chunk.length) return output.enqueue(chunk);
  const { length } = chunk;
  view.set(chunk);
  chunk.buffer.transfer(0); // Frees it now: collecting such buffers costs more than the copy.
  request!.respond(length);
}

import type { Bytes } from "../../protocol/byte_reader.ts";
import { BODY_BUFFER_BYTES } from "./limits.ts";

/** A download or an upload as it arrives. */
export interface ByteStream extends ReadableStream<Bytes> {
  /** The size that the sender announced. The stream gives exactly that much, or fails. */
  readonly byteCount: number;
}

/** What a body tells its connection. */
interface RawBodyEvents {
  /** The consumer has made room. */
  drained(): void;
  /** The consumer has left before the end. The rest is dropped as it arrives. */
  cancelled(reason: unknown): void;
}

/** Stands for the cost of a chunk object, so that tiny chunks cannot pile up. */
const MIN_CHUNK_COST = 1024;

/** The unframed bytes after a message, as a stream. Nothing else arrives until they end. */
export class RawBody {
  readonly stream: ByteStream;
  /** Resolves when no more bytes will arrive. */
  readonly ended: Promise<void>;

  readonly #events: RawBodyEvents;
  readonly #end: () => void;
  #remaining: number;
  /** Unset once the consumer can take no more. */
  #output: ReadableStreamDefaultController<Bytes> | undefined;

  constructor(byteCount: number, events: RawBodyEvents) {
    this.#events = events;
    this.#remaining = byteCount;
    ({ promise: this.ended, resolve: this.#end } = Promise.withResolvers<void>());
    const stream = new ReadableStream<Bytes>({
      start: (output) => void (this.#output = output),
      pull: () => events.drained(),
      cancel: (reason) => {
        this.#output = undefined;
        if (this.isArriving) events.cancelled(reason);
        events.drained();
      },
    }, {
      highWaterMark: BODY_BUFFER_BYTES,
      size: (chunk) => Math.max(chunk.length, MIN_CHUNK_COST),
    });
    this.stream = Object.assign(stream, { byteCount });
    if (byteCount === 0) this.#close();
  }

  get isArriving(): boolean {
    return this.#remaining > 0;
  }

  /** Whether reading has to wait for the consumer. */
  get isBlocked(): boolean {
    return this.isArriving && this.#output !== undefined && this.#output.desiredSize! <= 0;
  }

  push(bytes: Bytes): void {
    this.#remaining -= bytes.length;
    this.#output?.enqueue(bytes);
    if (!this.isArriving) this.#close();
  }

  /** Fails the stream, and drops the rest as it arrives. */
  discard(reason: unknown): void {
    this.#output?.error(reason);
    this.#output = undefined;
    this.#events.drained();
  }

  /** The connection is gone. A body that has arrived whole stays readable. */
  fail(reason: unknown): void {
    if (!this.isArriving) return;
    this.#remaining = 0;
    this.discard(reason);
    this.#end();
  }

  #close(): void {
    this.#output?.close();
    this.#output = undefined;
    this.#end();
  }
}

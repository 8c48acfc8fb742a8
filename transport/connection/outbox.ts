import { type ByteSource, closeSource } from "../payload.ts";
import { RecyclingStream } from "../recycling_stream.ts";
import { ignore } from "../waiting.ts";
import { LIGHT_BYTES } from "./limits.ts";
import type { Pipeline } from "./pipeline.ts";

/** A message on its way out. */
export interface Outgoing<Out> {
  readonly message: Out;
  /** The memory that the message holds. */
  readonly size: number;
  /** Bytes that go right after the message, with nothing in between. */
  readonly source?: ByteSource;
  /** Asked when its turn comes. False withdraws it. */
  begin?(): boolean;
  /** Called once, when it is written or never will be. */
  finish(written: boolean): void;
}

/** What the outbox tells its connection. */
interface OutboxEvents {
  /** A batch is written. */
  flushed(): void;
  /** Nothing more can be written, by the fault of the carrier or of a source. */
  failed(error: unknown, culprit: "carrier" | "source"): void;
}

const MAX_BATCH_BYTES = 128 * 1024;
/** A raw body up to this size is cheaper to copy behind its message than to write apart. */
const MAX_JOINED_BYTES = 32 * 1024;

/** The coalescing writer: all that is pushed in one tick, or during a write, shares the next. */
export class Outbox<Out> {
  /** The memory that unwritten messages hold. */
  bytes = 0;
  /** Hears when that has grown past `LIGHT_BYTES`, or when calls queue up behind it. */
  onHeavy: (() => void) | undefined;

  readonly #pipeline: Pipeline<unknown, Out>;
  readonly #events: OutboxEvents;
  #queue: Outgoing<Out>[] = [];
  #isBusy = false;
  #isClosed = false;
  #body: { of: Outgoing<Out>; reader: ReadableStreamDefaultReader; remaining: number } | undefined;

  constructor(pipeline: Pipeline<unknown, Out>, events: OutboxEvents) {
    this.#pipeline = pipeline;
    this.#events = events;
  }

  get isBusy(): boolean {
    return this.#isBusy;
  }

  push(outgoing: Outgoing<Out>): void {
    if (!outgoing.source) this.bytes += outgoing.size;
    if (this.#isClosed) return this.#finish(outgoing, false);
    this.#queue.push(outgoing);
    if (this.bytes > LIGHT_BYTES) this.onHeavy?.();
    if (!this.#isBusy) this.#drain();
  }

  /** How much of a source that has begun is still to be written. */
  bytesOwedFor(outgoing: Outgoing<Out>): number {
    return this.#body?.of === outgoing ? this.#body.remaining : 0;
  }

  /** Drops all that is unwritten, now and later. */
  close(reason: unknown): void {
    this.#isClosed = true;
    this.#body?.reader.cancel(reason).catch(ignore);
    for (const outgoing of this.#queue.splice(0)) this.#finish(outgoing, false);
  }

  async #drain(): Promise<void> {
    this.#isBusy = true;
    await undefined; // Lets the rest of this tick join the batch.
    while (this.#isBusy) {
      const batch = this.#nextBatch();
      let written = false;
      try {
        if (batch.at(-1)?.source) await this.#writeWithSource(batch);
        else if (batch.length > 0) await this.#pipeline.write(batch.map(messageOf));
        written = true;
      } catch (error) {
        const isSource = error instanceof SourceFailure;
        this.#events.failed(isSource ? error.cause : error, isSource ? "source" : "carrier");
        this.close(error);
      }
      for (const outgoing of batch) this.#finish(outgoing, written);
      this.#isBusy = this.#queue.length > 0;
      const continues = this.#isBusy;
      this.#events.flushed(); // If this pushes to an idle outbox, that starts a new drain.
      if (!continues) return;
    }
  }

  #finish(outgoing: Outgoing<Out>, written: boolean): void {
    if (outgoing.source) closeSource(outgoing.source);
    else this.bytes -= outgoing.size;
    outgoing.finish(written);
  }

  /** Ends with the first message that has a source, if there is one. */
  #nextBatch(): Outgoing<Out>[] {
    const batch: Outgoing<Out>[] = [];
    let taken = 0;
    for (let bytes = 0; taken < this.#queue.length && bytes < MAX_BATCH_BYTES;) {
      const outgoing = this.#queue[taken++];
      if (outgoing.begin?.() === false) {
        this.#finish(outgoing, false);
        continue;
      }
      batch.push(outgoing);
      bytes += outgoing.source ? Infinity : outgoing.size;
    }
    this.#queue = this.#queue.slice(taken);
    return batch;
  }

  async #writeWithSource(batch: Outgoing<Out>[]): Promise<void> {
    const last = batch.at(-1)!;
    const source = last.source!;
    if (source.whole && source.size <= MAX_JOINED_BYTES) {
      return await this.#pipeline.write(batch.map(messageOf), source.whole);
    }
    const [stream, reader] = open(source);
    const body = this.#body = { of: last, reader, remaining: source.size };
    try {
      await this.#pipeline.write(batch.map(messageOf));
      // The last piece waits for the source's end, so that the peer never takes the first part
      // of a source that is too long for the whole of it.
      let tail: Uint8Array | undefined;
      let unread = source.size;
      for (let chunk; (chunk = await readChunk(reader));) {
        if (chunk.length > unread) throw wrongSize(source, "more");
        unread -= chunk.length;
        if (unread === 0) {
          tail ??= chunk;
          continue;
        }
        await this.#pipeline.writeBytes(chunk);
        body.remaining = unread;
        RecyclingStream.recycle(stream);
      }
      if (unread > 0) throw wrongSize(source, "fewer");
      if (!tail) return;
      await this.#pipeline.writeBytes(tail);
      RecyclingStream.recycle(stream);
    } finally {
      this.#body = undefined;
      reader.cancel().catch(ignore);
    }
  }
}

class SourceFailure {
  constructor(readonly cause: unknown) {}
}

function open(source: ByteSource): [ReadableStream, ReadableStreamDefaultReader<Uint8Array>] {
  try {
    const stream = source.stream();
    return [stream, stream.getReader()];
  } catch (error) {
    throw new SourceFailure(error);
  }
}

async function readChunk(reader: ReadableStreamDefaultReader): Promise<Uint8Array | undefined> {
  const { value, done } = await reader.read().catch((error) => {
    throw new SourceFailure(error);
  });
  if (done || value instanceof Uint8Array) return value;
  throw new SourceFailure(new TypeError("A source gave a chunk that is not a Uint8Array"));
}

function wrongSize({ size }: ByteSource, how: string): SourceFailure {
  return new SourceFailure(new RangeError(`A source gave ${how} than its ${size} bytes`));
}

function messageOf<Out>(outgoing: Outgoing<Out>): Out {
  return outgoing.message;
}

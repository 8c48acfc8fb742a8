import type { Bytes } from "../protocol/byte_reader.ts";
import { ByteWriter } from "../protocol/byte_writer.ts";
import { END, ITEM_COST, ITEMS, VALUE, writeHead } from "../protocol/typed/messages.ts";
import { encodeWith, writeValue } from "../protocol/value/encode.ts";
import { ignore } from "../transport/waiting.ts";
import { inContext } from "./call_context.ts";
import type { CallContext } from "./types.ts";

/** What a producer needs of its call. */
interface ProducerLink {
  readonly id: number;
  readonly slot: number;
  /** Set for a method's result, so that its generator can read `callContext()`. */
  readonly context?: CallContext;
  /** Resolves when the message is written, and never rejects. Throws if it is too large. */
  send(body: Bytes): Promise<void>;
  /** Writes what the consumer may see of the source's error. */
  writeFailure(writer: ByteWriter, error: unknown): void;
  /** The source has ended or failed, and the consumer has been told. */
  ended?(): void;
}

const MAX_BATCH_BYTES = 32 * 1024;
const MAX_BATCH_ITEMS = 512;

/** A source that computes between its items never pauses, and must not hold them back for long. */
const MAX_BATCH_MS = 2;

/** A source with no new item after this many microtasks is taken to be waiting for something. */
const QUIET_TICKS = 8;

/** The sending end of a stream. It takes items from its source while it has credit, in batches. */
export class StreamProducer {
  readonly #link: ProducerLink;
  readonly #source: { next(): Promise<IteratorResult<unknown>>; return?(): Promise<unknown> };
  readonly #writer = new ByteWriter(1024);
  #credit = 0;
  #batchItems = 0;
  #batchStart = 0;
  #isRunning = false;
  #isWatching = false;
  #isStopped = false;
  #written: Promise<void> | undefined;

  constructor(source: unknown, link: ProducerLink) {
    this.#link = link;
    if (source instanceof ReadableStream) {
      // Unlike an iterator's `return`, a reader's `cancel` does not wait for a pending read.
      const reader = source.getReader();
      const next = () => reader.read() as Promise<IteratorResult<unknown>>;
      this.#source = { next, return: () => reader.cancel() };
    } else this.#source = (source as AsyncIterable<unknown>)[Symbol.asyncIterator]();
  }

  grant(credit: number): void {
    this.#credit += credit;
    if (!this.#isRunning) this.#run();
  }

  /** Lets go of the source, without a word to the consumer. */
  stop(): void {
    if (this.#isStopped) return;
    this.#isStopped = true;
    Promise.try(() => inContext(this.#link.context, () => this.#source.return?.())).catch(ignore);
  }

  async #run(): Promise<void> {
    const next = () => this.#source.next();
    this.#isRunning = true;
    try {
      while (this.#credit > 0 && !this.#isStopped) {
        // The peer's credit alone must not let us outrun the connection.
        if (this.#written) this.#written = await this.#written as undefined;
        if (this.#isStopped) break;
        const { done, value } = await inContext(this.#link.context, next);
        if (this.#isStopped) break;
        if (done) return this.#end((writer) => writer.u8(VALUE));
        this.#add(value);
      }
    } catch (error) {
      if (!this.#isStopped) this.#end((writer) => this.#link.writeFailure(writer, error));
    } finally {
      this.#isRunning = false;
    }
  }

  #add(item: unknown): void {
    const writer = this.#writer;
    if (writer.length === 0) writeHead(writer, ITEMS, this.#link.id, this.#link.slot);
    const start = writer.length;
    try {
      writeValue(writer, item, "item");
    } catch (error) {
      writer.truncate(start);
      throw error;
    }
    this.#credit -= ITEM_COST + writer.length - start;
    if (this.#batchItems++ === 0) this.#batchStart = performance.now();
    const isFull = writer.length >= MAX_BATCH_BYTES || this.#batchItems >= MAX_BATCH_ITEMS;
    // The clock costs more than a small item, so it is read at 2, 4, 8 items and so on.
    const isOld = (this.#batchItems & this.#batchItems - 1) === 0 &&
      performance.now() > this.#batchStart + MAX_BATCH_MS;
    if (isFull || isOld || this.#credit <= 0) this.#flush();
    else if (!this.#isWatching) this.#flushWhenQuiet();
  }

  async #flushWhenQuiet(): Promise<void> {
    this.#isWatching = true;
    for (let seen = -1; seen !== this.#batchItems;) {
      seen = this.#batchItems;
      for (let tick = 0; tick < QUIET_TICKS; tick++) await undefined;
    }
    this.#isWatching = false;
    if (!this.#isStopped) Promise.try(() => this.#flush()).catch(ignore);
  }

  #flush(): void {
    if (this.#batchItems === 0) return;
    this.#batchItems = 0;
    this.#written = this.#link.send(this.#writer.takeChunk());
  }

  #end(writeEnding: (writer: ByteWriter) => void): void {
    const { id, slot } = this.#link;
    this.#flush();
    this.#link.send(encodeWith((writer) => {
      writeHead(writer, END, id, slot);
      writeEnding(writer);
    }));
    this.stop();
    this.#link.ended?.();
  }
}

import { ProtocolError } from "../protocol/protocol_error.ts";
import { Queue } from "../transport/connection/queue.ts";

/** How a consumer talks back to its producer. */
interface ConsumerEvents {
  grant(credit: number): void;
  /** The reader has left before the end. */
  leave(): void;
  /** Ends the stream, even when all of it has arrived. */
  readonly signal?: AbortSignal;
}

/** How far a producer may run ahead. It starts small, and grows while the reader keeps up. */
const FIRST_WINDOW = 16 * 1024;
const MAX_WINDOW = 4 * 1024 * 1024;

const DONE: IteratorResult<never> = { done: true, value: undefined };

let unread: FinalizationRegistry<WeakRef<StreamConsumer>> | undefined;

/** The receiving end of a stream. Nothing is produced until it is first read. */
export class StreamConsumer {
  readonly #events: ConsumerEvents;
  #batches = new Queue<{ items: unknown[]; cost: number }>();
  #index = 0;
  #window = 0;
  /** Credit that the producer has not used, as far as we know. */
  #balance = 0;
  #queuedCost = 0;
  #ending: { error?: unknown } | undefined;
  #arrival: PromiseWithResolvers<void> | undefined;

  constructor(events: ConsumerEvents) {
    this.#events = events;
  }

  /** The stream as its user gets it. If that is dropped unread, the producer is let go. */
  open(isReadable: boolean): AsyncIterable<unknown> {
    const stream = isReadable ? readableOf(this) : iteratorOf(this);
    unread ??= new FinalizationRegistry((held) => {
      const consumer = held.deref();
      if (consumer && consumer.#window === 0) consumer.leave();
    });
    // Weakly, since a consumer can lead to its stream, through a call's arguments or an error's stack.
    unread.register(stream, new WeakRef(this));
    return stream;
  }

  push(items: unknown[], cost: number): void {
    if (this.#ending) return;
    if (this.#balance <= 0) throw new ProtocolError("The peer has sent items without credit");
    this.#balance -= cost;
    this.#queuedCost += cost;
    this.#batches.push({ items, cost });
    this.#wake();
  }

  /** The items that have arrived come first, then the error if there is one. */
  end(ending: { error?: unknown } = {}): void {
    this.#ending ??= ending;
    this.#wake();
  }

  next(): Promise<IteratorResult<unknown>> {
    const { signal } = this.#events;
    if (signal?.aborted && !this.#batches.isEmpty) {
      this.#batches = new Queue();
      this.#ending = { error: signal.reason };
    }
    const batch = this.#batches.first;
    if (batch) {
      const value = batch.items[this.#index++];
      if (this.#index === batch.items.length) {
        this.#batches.shift();
        this.#index = 0;
        this.#queuedCost -= batch.cost;
        this.#replenish(batch.cost);
      }
      return Promise.resolve({ done: false, value });
    }
    if (this.#ending) {
      const ending = this.#ending;
      this.#ending = {};
      return "error" in ending ? Promise.reject(ending.error) : Promise.resolve(DONE);
    }
    if (this.#window === 0) this.#replenish(0);
    return (this.#arrival ??= Promise.withResolvers()).promise.then(() => this.next());
  }

  leave(): void {
    const wasOpen = !this.#ending;
    this.#batches = new Queue();
    this.#ending = {};
    this.#wake();
    if (wasOpen) this.#events.leave();
  }

  #replenish(lastCost: number): void {
    if (this.#ending || this.#balance + this.#queuedCost > this.#window / 2) return;
    if (this.#batches.isEmpty) {
      this.#window = Math.min(Math.max(FIRST_WINDOW, 2 * this.#window, 2 * lastCost), MAX_WINDOW);
    }
    const credit = this.#window - this.#balance - this.#queuedCost;
    this.#balance += credit;
    this.#events.grant(credit);
  }

  #wake(): void {
    this.#arrival?.resolve();
    this.#arrival = undefined;
  }
}

function iteratorOf(consumer: StreamConsumer): AsyncIterableIterator<unknown> {
  return {
    next: () => consumer.next(),
    return: () => (consumer.leave(), Promise.resolve(DONE)),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

function readableOf(consumer: StreamConsumer): ReadableStream<unknown> {
  let isCancelled = false;
  return new ReadableStream({
    async pull(output) {
      const { done, value } = await consumer.next();
      if (!done) output.enqueue(value);
      else if (!isCancelled) output.close();
    },
    cancel() {
      isCancelled = true;
      consumer.leave();
    },
  }, { highWaterMark: 0 });
}

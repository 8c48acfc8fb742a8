import { ByteReader, type Bytes } from "../protocol/byte_reader.ts";
import * as Typed from "../protocol/typed/messages.ts";
import { readValue } from "../protocol/value/decode.ts";
import { ignore, type WaitOptions } from "../transport/waiting.ts";
import { CallStreams, type Channel, toRpcError, writeFailure } from "./channel.ts";
import { StreamConsumer } from "./stream_consumer.ts";
import { StreamProducer } from "./stream_producer.ts";

/** A call of ours, encoded when it was made, so that later changes to its arguments do not show. */
export interface OutgoingCall {
  readonly id: number;
  readonly endpoint: string;
  readonly method: string;
  readonly args: readonly unknown[];
  readonly body: Bytes;
  readonly hasStreams: boolean;
  readonly isOneWay: boolean;
}

let lastId = 0;

export function prepareCall(
  head: Typed.CallHead,
  args: readonly unknown[],
  isOneWay: boolean,
): OutgoingCall {
  const id = lastId = lastId + 1 & 0x3fff_ffff;
  const hasStreams = args.some((arg) => Typed.shapeOf(arg) !== Typed.VALUE);
  if (isOneWay && hasStreams) throw new TypeError("Cannot send a stream in a one-way message");
  const body = Typed.encodeCall(id, head, args);
  return { id, endpoint: head.endpoint, method: head.method, args, body, hasStreams, isOneWay };
}

class OpenCall extends CallStreams {
  /** The error of one of our own sources, which the peer knows only as an internal one. */
  cause: { error: unknown } | undefined;
  unlisten: (() => void) | undefined;
}

/** Makes typed calls on one connection. */
export class OutgoingCalls {
  readonly #channel: Channel;
  readonly #reader = new ByteReader();
  /** Only those with streams. The transport keeps track of the rest. */
  readonly #open = new Map<number, OpenCall>();
  #lostWith: unknown;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  streamsOf(id: number): CallStreams | undefined {
    return this.#open.get(id);
  }

  call(call: OutgoingCall, options: WaitOptions): Promise<unknown> {
    const { id, body } = call;
    if (call.isOneWay) return this.#channel.client.send(body, options);
    if (call.hasStreams) this.#produce(call);
    return this.#channel.client.sendRpc(body, options).then(
      (reply) => this.#read(id, reply, options.signal),
      (error) => {
        this.#cancel(id, error);
        throw error;
      },
    );
  }

  /** The result's stream has ended, with a failure or without. */
  end(id: number, failure?: Typed.Failure): void {
    const open = this.#open.get(id);
    open?.consumers.get(Typed.RESULT_SLOT)?.end(
      failure && (open.cause ?? { error: toRpcError(failure) }),
    );
    this.#close(id, undefined);
  }

  abortAll(reason: unknown): void {
    this.#lostWith = reason;
    for (const id of this.#open.keys()) this.#close(id, reason);
  }

  #produce({ id, args }: OutgoingCall): void {
    const open = new OpenCall();
    try {
      for (const [index, source] of args.entries()) {
        if (Typed.shapeOf(source) === Typed.VALUE) continue;
        open.producers.set(
          index + 1,
          new StreamProducer(source, {
            id,
            slot: index + 1,
            send: (body) => this.#channel.send(body),
            writeFailure(writer, error) {
              open.cause ??= { error };
              writeFailure(writer, error, ignore);
            },
          }),
        );
      }
    } catch (error) {
      open.close(error);
      throw error;
    }
    this.#open.set(id, open);
  }

  #read(id: number, reply: Bytes, signal: AbortSignal | undefined): unknown {
    const reader = this.#reader.reset(reply);
    let isStreaming = false;
    try {
      const shape = Typed.readShape(reader, Typed.FAILURE);
      if (shape === Typed.VALUE) return readValue(reader);
      if (shape === Typed.FAILURE) {
        const cause = this.#open.get(id)?.cause;
        throw cause ? cause.error : toRpcError(Typed.readFailure(reader));
      }
      isStreaming = true;
      return this.#consume(id, signal).open(shape === Typed.READABLE);
    } finally {
      if (reply.length > 1024) reader.release();
      if (!isStreaming && this.#open.size > 0) this.#close(id, undefined);
    }
  }

  #consume(id: number, signal: AbortSignal | undefined): StreamConsumer {
    const open = this.#open.get(id) ?? new OpenCall();
    const consumer = new StreamConsumer({
      grant: (credit) => this.#channel.signal(Typed.CREDIT, id, Typed.RESULT_SLOT, credit),
      leave: () => this.#cancel(id, undefined),
      signal,
    });
    open.consumers.set(Typed.RESULT_SLOT, consumer);
    this.#open.set(id, open);
    const abort = () => this.#cancel(id, signal!.reason);
    signal?.addEventListener("abort", abort);
    open.unlisten = () => signal?.removeEventListener("abort", abort);
    if (signal?.aborted) abort();
    if (this.#lostWith) this.#close(id, this.#lostWith);
    return consumer;
  }

  #cancel(id: number, reason: unknown): void {
    this.#channel.signal(Typed.CANCEL, id);
    this.#close(id, reason);
  }

  #close(id: number, reason: unknown): void {
    const open = this.#open.get(id);
    this.#open.delete(id);
    open?.unlisten?.();
    open?.close(reason);
  }
}

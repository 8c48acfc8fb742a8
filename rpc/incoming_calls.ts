import type { ByteReader, Bytes } from "../protocol/byte_reader.ts";
import type { ByteWriter } from "../protocol/byte_writer.ts";
import * as Typed from "../protocol/typed/messages.ts";
import { readValue } from "../protocol/value/decode.ts";
import { encodeWith } from "../protocol/value/encode.ts";
import { CallTable } from "../transport/connection/call_table.ts";
import { RpcError } from "../transport/errors.ts";
import { ignore, isThenable } from "../transport/waiting.ts";
import { CallStreams, type Channel, malformed, writeFailure } from "./channel.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { StreamConsumer } from "./stream_consumer.ts";
import { StreamProducer } from "./stream_producer.ts";
import type { CallContext, Peer } from "./types.ts";

const MAX_OPEN_CALLS = 32_768;

/** A call from the peer. What few methods need is made only when asked for. */
export class IncomingCall implements CallContext {
  readonly side = "server";
  readonly endpoint: string;
  readonly method: string;
  readonly args: unknown[] = [];
  streams: CallStreams | undefined;
  #metadata: Record<string, unknown> | undefined;
  #controller: AbortController | undefined;

  constructor(readonly key: number, head: Typed.CallHead, readonly peer: Peer) {
    this.endpoint = head.endpoint;
    this.method = head.method;
    this.#metadata = head.metadata;
  }

  get metadata(): Record<string, unknown> {
    return this.#metadata ??= {};
  }

  get identity(): unknown {
    return this.peer.identity;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  get isAborted(): boolean {
    return this.#controller?.signal.aborted === true;
  }

  abort(reason?: unknown): void {
    (this.#controller ??= new AbortController()).abort(reason);
  }
}

/** Serves the typed calls that arrive on one connection. */
export class IncomingCalls {
  readonly #channel: Channel;
  readonly #peer: Peer;
  readonly #dispatcher: Dispatcher;
  /** Those whose method is still running, or whose result is still streaming. */
  readonly #open = new CallTable<IncomingCall>();

  constructor(channel: Channel, peer: Peer, dispatcher: Dispatcher) {
    this.#channel = channel;
    this.#peer = peer;
    this.#dispatcher = dispatcher;
  }

  streamsOf(id: number): CallStreams | undefined {
    return this.#open.get(id)?.streams;
  }

  /** Reads what follows the id of a `CALL`. Throws only if that is malformed. */
  read(id: number, reader: ByteReader): IncomingCall {
    if (this.#open.get(id)) throw malformed("its id is in use");
    const call = new IncomingCall(id, Typed.readCallHead(reader), this.#peer);
    for (let slot = 1, count = reader.u8("a call's arguments"); slot <= count; slot++) {
      const shape = Typed.readShape(reader, Typed.READABLE);
      call.args.push(shape === Typed.VALUE ? readValue(reader) : this.#consume(call, slot, shape));
    }
    return call;
  }

  /** Gives the reply, which tells of a failure too. */
  answer(call: IncomingCall): Bytes | Promise<Bytes> {
    try {
      if (this.#open.size >= MAX_OPEN_CALLS) {
        throw new RpcError(`${MAX_OPEN_CALLS} calls are open already`, { code: "unavailable" });
      }
      const result = this.#dispatcher.dispatch(call);
      if (!isThenable(result)) return this.#reply(call, result);
      this.#open.add(call);
      return Promise.resolve(result).then((result) => {
        this.#forget(call);
        return this.#reply(call, result);
      }).catch((error) => this.#fail(call, error));
    } catch (error) {
      return this.#fail(call, error);
    }
  }

  cancel(id: number): void {
    const call = this.#open.get(id);
    if (call) this.#abort(call, new DOMException("The caller has given up", "AbortError"));
  }

  abortAll(reason: unknown): void {
    for (const call of this.#open.all()) this.#abort(call, reason);
  }

  #consume(call: IncomingCall, slot: number, shape: number): unknown {
    const consumer = new StreamConsumer({
      grant: (credit) => this.#channel.signal(Typed.CREDIT, call.key, slot, credit),
      leave: () => this.#channel.signal(Typed.STOP, call.key, slot),
    });
    (call.streams ??= new CallStreams()).consumers.set(slot, consumer);
    return consumer.open(shape === Typed.READABLE);
  }

  #reply(call: IncomingCall, result: unknown): Bytes {
    const reply = Typed.encodeResult(result);
    if (reply[0] === Typed.VALUE) {
      this.#finish(call);
      return reply;
    }
    const producer = new StreamProducer(result, {
      id: call.key,
      slot: Typed.RESULT_SLOT,
      context: call,
      send: (body) => this.#channel.send(body),
      writeFailure: (writer, error) => this.#writeFailure(writer, call, error),
      ended: () => this.#finish(call),
    });
    (call.streams ??= new CallStreams()).producers.set(Typed.RESULT_SLOT, producer);
    if (call.isAborted) producer.stop();
    else this.#open.add(call);
    return reply;
  }

  #fail(call: IncomingCall, error: unknown): Bytes {
    this.#finish(call);
    return encodeWith((writer) => this.#writeFailure(writer, call, error));
  }

  #writeFailure(writer: ByteWriter, call: IncomingCall, error: unknown): void {
    // A method that stops because it was told to has done nothing wrong.
    const isAsked = call.isAborted && error === call.signal.reason;
    const address = this.#peer.remoteAddress;
    const report = (error: unknown, id: string) => this.#dispatcher.onError(error, { address, id });
    writeFailure(writer, error, isAsked ? ignore : report);
  }

  #abort(call: IncomingCall, reason: unknown): void {
    this.#forget(call);
    call.abort(reason);
    call.streams?.close(reason);
  }

  #finish(call: IncomingCall): void {
    this.#forget(call);
    call.streams?.close(new Error("The call that this stream came with is over"));
  }

  #forget(call: IncomingCall): void {
    if (this.#open.get(call.key) === call) this.#open.delete(call);
  }
}

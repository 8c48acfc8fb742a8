import type { CallSettings } from "../conf/rpc_conf.ts";
import { ByteReader, type Bytes } from "../protocol/byte_reader.ts";
import * as Typed from "../protocol/typed/messages.ts";
import { readValue } from "../protocol/value/decode.ts";
import { type ConnectionError, RpcError } from "../transport/errors.ts";
import type { Reply } from "../transport/rpc_handler.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import type { WaitOptions } from "../transport/waiting.ts";
import { Channel, malformed, toRpcError } from "./channel.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { IncomingCall, IncomingCalls } from "./incoming_calls.ts";
import { keepAlive } from "./keep_alive.ts";
import { type OutgoingCall, OutgoingCalls } from "./outgoing_calls.ts";
import { createReference } from "./reference.ts";
import { Route } from "./route.ts";
import { ASK_METHOD, encodeSparkReply, readSparkMessage, SEND_METHOD } from "./spark_messages.ts";
import { SparkMessenger } from "./spark_messages.ts";
import type { Peer } from "./types.ts";

/** One connection of an environment: typed calls if the peer is Flintwire, and Spark's always. */
export class Session {
  readonly peer: Peer;
  readonly spark: SparkMessenger;

  readonly #conf: CallSettings;
  readonly #dispatcher: Dispatcher;
  readonly #channel: Channel;
  readonly #incoming: IncomingCalls;
  readonly #outgoing: OutgoingCalls;
  readonly #reader = new ByteReader();
  #isTyped = false;
  #lostWith: ConnectionError | undefined;

  constructor(readonly client: TransportClient, conf: CallSettings, dispatcher: Dispatcher) {
    let route: Route | undefined;
    this.peer = {
      identity: client.identity,
      remoteAddress: client.remoteAddress,
      closed: client.closed,
      close: (options) => client.close(options),
      endpointRef: (name) => {
        route ??= new Route(() => this.greet());
        return createReference({ route, name, conf, intercept: dispatcher.intercept, options: {} });
      },
    };
    this.spark = new SparkMessenger(client);
    this.#conf = conf;
    this.#dispatcher = dispatcher;
    this.#channel = new Channel(client, conf.transport.maxFrameBytes);
    this.#incoming = new IncomingCalls(this.#channel, this.peer, dispatcher);
    this.#outgoing = new OutgoingCalls(this.#channel);
    client.connection.hungUp.then(() => {
      this.#lostWith = client.connection.closedError();
      this.#incoming.abortAll(this.#lostWith);
      this.#outgoing.abortAll(this.#lostWith);
    });
  }

  /** Finds out whether the peer takes typed calls, with a question that any Spark can answer. */
  async greet(): Promise<this> {
    const options = { timeoutMs: this.#conf.lookupTimeoutMs };
    if (!this.#isTyped && await this.spark.exists(Typed.VERSION_ENDPOINT, options)) this.#goTyped();
    return this;
  }

  /** The peer must have been greeted. */
  call(call: OutgoingCall, options: WaitOptions): Promise<unknown> {
    if (this.#isTyped) return this.#outgoing.call(call, options);
    if (call.isOneWay) return this.spark.send(call.endpoint, call.args[0], options);
    if (call.method === ASK_METHOD) return this.spark.ask(call.endpoint, call.args[0], options);
    const message =
      `Cannot call ${call.method}: ${this.peer.remoteAddress} takes only ask and send`;
    throw new RpcError(message, { code: "unsupported" });
  }

  receive(body: Bytes, isOneWay: boolean): Reply {
    if (body[0] !== Typed.MAGIC) return this.#receiveFromSpark(body, isOneWay);
    this.#goTyped();
    let call: IncomingCall | void;
    try {
      call = this.#read(this.#reader.reset(body, 1));
    } catch (error) {
      return this.client.connection.fault(error);
    } finally {
      if (body.length > 1024) this.#reader.release();
    }
    if (!call) return;
    if (isOneWay) return this.#deliver(call);
    // It may have waited in the transport's queue until after the peer hung up.
    if (this.#lostWith) throw this.#lostWith;
    return this.#incoming.answer(call);
  }

  #goTyped(): void {
    if (this.#isTyped) return;
    this.#isTyped = true;
    keepAlive(this.#channel, this.#conf.pingIntervalMs);
  }

  /** Gives a call to serve, and acts on any other message. */
  #read(reader: ByteReader): IncomingCall | void {
    const kind = reader.u8("a message's kind");
    const id = reader.varint("a call's id");
    if (kind === Typed.CALL) return this.#incoming.read(id, reader);
    if (kind === Typed.CANCEL) return this.#incoming.cancel(id);
    if (kind === Typed.PING) return this.#pong();
    if (kind === Typed.PONG) return;

    // The caller produces the arguments' streams, and consumes the result's.
    const slot = reader.varint("a stream's slot");
    const isFromProducer = kind === Typed.ITEMS || kind === Typed.END;
    const isOurCall = isFromProducer === (slot === Typed.RESULT_SLOT);
    const streams = (isOurCall ? this.#outgoing : this.#incoming).streamsOf(id);
    switch (kind) {
      case Typed.CREDIT:
        return streams?.producers.get(slot)?.grant(reader.varint("a credit"));
      case Typed.STOP:
        return streams?.producers.get(slot)?.stop();
      case Typed.ITEMS: {
        const [items, size] = [[] as unknown[], reader.remaining];
        do items.push(readValue(reader)); while (reader.remaining > 0);
        return streams?.consumers.get(slot)?.push(items, size + items.length * Typed.ITEM_COST);
      }
      case Typed.END: {
        const hasFailed = Typed.readShape(reader, Typed.FAILURE) === Typed.FAILURE;
        const failure = hasFailed ? Typed.readFailure(reader) : undefined;
        if (isOurCall) return this.#outgoing.end(id, failure);
        return streams?.consumers.get(slot)?.end(failure && { error: toRpcError(failure) });
      }
      default:
        throw malformed(`its kind is ${kind}`);
    }
  }

  /** As a reply, so that a peer that pings without reading is held back like any other. */
  #pong(): void {
    const body = Typed.encodeSignal(Typed.PONG, 0);
    this.client.connection.reply({ type: "OneWayMessage", body }, body.length);
  }

  async #deliver(call: IncomingCall): Promise<void> {
    await this.#dispatcher.dispatch(call);
  }

  async #receiveFromSpark(body: Bytes, isOneWay: boolean): Promise<Bytes | void> {
    const { endpoint, content, sought } = readSparkMessage(body);
    if (sought === Typed.VERSION_ENDPOINT) this.#goTyped();
    if (sought !== undefined) return encodeSparkReply(this.#dispatcher.has(sought));
    const method = isOneWay ? SEND_METHOD : ASK_METHOD;
    const call = new IncomingCall(0, { endpoint, method, metadata: undefined }, this.peer);
    call.args.push(content);
    return isOneWay ? this.#deliver(call) : encodeSparkReply(await this.#dispatcher.dispatch(call));
  }
}

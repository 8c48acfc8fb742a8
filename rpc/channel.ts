import type { Bytes } from "../protocol/byte_reader.ts";
import type { ByteWriter } from "../protocol/byte_writer.ts";
import { ProtocolError } from "../protocol/protocol_error.ts";
import * as Typed from "../protocol/typed/messages.ts";
import { UnsendableError } from "../protocol/value/encode.ts";
import { RpcError } from "../transport/errors.ts";
import { toPublicError } from "../transport/failures.ts";
import { checkBody } from "../transport/payload.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import { ignore } from "../transport/waiting.ts";
import type { StreamConsumer } from "./stream_consumer.ts";
import type { StreamProducer } from "./stream_producer.ts";

/** The streams of one call, by slot. */
export class CallStreams {
  readonly producers: Map<number, StreamProducer> = new Map();
  readonly consumers: Map<number, StreamConsumer> = new Map();

  /** The call is over. What has arrived can still be read, and then comes `error`. */
  close(error: unknown): void {
    for (const producer of this.producers.values()) producer.stop();
    for (const consumer of this.consumers.values()) consumer.end({ error });
  }
}

/** Sends the one-way messages of typed calls on a connection. */
export class Channel {
  constructor(readonly client: TransportClient, readonly maxFrameBytes: number) {}

  /** These pass the calls that wait for room, which may be waiting for them. */
  send(body: Bytes): Promise<void> {
    checkBody(body, this.maxFrameBytes);
    const message = { type: "OneWayMessage", body } as const;
    const request = { key: undefined, message, size: body.length, isUrgent: true };
    return Promise.try(() => this.client.connection.call<void>(request, {})).catch(ignore);
  }

  signal(kind: number, id: number, ...numbers: number[]): void {
    this.send(Typed.encodeSignal(kind, id, ...numbers));
  }
}

/** Writes what the peer may see of `thrown`, and reports the rest. */
export function writeFailure(
  writer: ByteWriter,
  thrown: unknown,
  report: (error: unknown, id: string) => void,
): void {
  const start = writer.length;
  const error = thrown instanceof UnsendableError
    ? new RpcError(thrown.message, { code: "unsendable" })
    : toPublicError(thrown, (id) => report(thrown, id));
  try {
    Typed.writeFailure(writer, error);
    if (writer.length > MAX_FAILURE_BYTES) throw new RangeError("it takes over 1 MiB");
  } catch (cause) {
    writer.truncate(start);
    writeFailure(writer, new AggregateError([thrown, cause], "Cannot send an RpcError"), report);
  }
}

const MAX_FAILURE_BYTES = 1024 * 1024;

export function toRpcError({ message, code, data }: Typed.Failure): RpcError {
  return new RpcError(message, { code, data });
}

export function malformed(what: string): ProtocolError {
  return new ProtocolError(`Cannot read a typed message: ${what}`);
}

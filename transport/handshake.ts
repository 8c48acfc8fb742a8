import type { Bytes } from "../protocol/byte_reader.ts";
import { concat } from "../protocol/byte_writer.ts";
import type { FrameFormat } from "../protocol/frame_decoder.ts";
import { decodeMessage, encodeMessage } from "../protocol/spark/codec.ts";
import { sparkFrames } from "../protocol/spark/frames.ts";
import type { Message, MessageType } from "../protocol/spark/messages.ts";
import { type Carrier, nameOf } from "./carriers/carrier.ts";
import { ConnectionError } from "./errors.ts";
import { ignore, type WaitOptions, within } from "./waiting.ts";

/** What a bootstrap leaves for the next one, or for the connection. */
export interface Bootstrapped {
  /** From {@linkcode Handshake.finish}, or wrapped around that, as a cipher would be. */
  readonly carrier: Carrier;
  /** Who the peer has proved to be. It becomes `client.identity`. */
  readonly identity?: unknown;
}

/** A step that runs on a new connection before any handler does. Throwing closes it. */
export type Bootstrap = (handshake: Handshake) => Bootstrapped | Promise<Bootstrapped>;

/** A stranger has proved nothing yet, so its frames must be small. */
export const MAX_HANDSHAKE_FRAME_BYTES = 16 * 1024;

/** A carrier, one frame at a time, before the codec streams are attached. */
export class Handshake {
  readonly #carrier: Carrier;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #writer: WritableStreamDefaultWriter<Uint8Array>;
  #unread: Bytes = new Uint8Array(0);

  /** `signal` aborts when the handshake's time is up, or its caller has left. */
  constructor(carrier: Carrier, readonly signal: AbortSignal) {
    this.#carrier = carrier;
    this.#reader = carrier.readable.getReader();
    this.#writer = carrier.writable.getWriter();
  }

  /** The peer's next Spark message. */
  async receive(): Promise<Message> {
    return decodeMessage(await this.readFrame(sparkFrames(MAX_HANDSHAKE_FRAME_BYTES)));
  }

  /** Sends a Spark message. */
  send(message: Message<MessageType, Uint8Array>): Promise<void> {
    return this.write(encodeMessage(message));
  }

  /** The next whole frame of any format, whose size limit must be a small one. */
  async readFrame(format: FrameFormat): Promise<Bytes> {
    await this.#fill(format.prefixBytes);
    const size = format.frameBytes(this.#unread, 0);
    await this.#fill(size);
    const frame = this.#unread.slice(0, size);
    this.#unread = this.#unread.subarray(size);
    return frame;
  }

  /** Sends bytes as they are. */
  write(bytes: Uint8Array): Promise<void> {
    return this.#writer.write(bytes);
  }

  /** Ends the handshake, and gives a carrier that starts with any bytes read ahead. */
  finish(): Carrier {
    const { readable, writable, remoteAddress } = this.#carrier;
    this.#writer.releaseLock();
    if (this.#unread.length === 0) {
      this.#reader.releaseLock();
      return { readable, writable, remoteAddress };
    }
    const resumed = new ReadableStream<Uint8Array>({
      start: (output) => output.enqueue(this.#unread),
      pull: async (output) => {
        const { value } = await this.#reader.read();
        if (value) output.enqueue(value);
        else output.close();
      },
      cancel: (reason) => this.#reader.cancel(reason),
    }, { highWaterMark: 0 });
    return { readable: resumed, writable, remoteAddress };
  }

  /** Drops the carrier, whether or not the handshake has finished. */
  abort(reason: unknown): void {
    for (const input of [this.#reader, this.#carrier.readable]) input.cancel(reason).catch(ignore);
    for (const output of [this.#writer, this.#carrier.writable]) output.abort(reason).catch(ignore);
  }

  async #fill(size: number): Promise<void> {
    while (this.#unread.length < size) {
      const { value } = await this.#reader.read();
      if (!value) throw new ConnectionError(`${nameOf(this.#carrier)} hung up in the handshake`);
      this.#unread = concat([this.#unread, value]);
    }
  }
}

/** Runs bootstraps in order. If one fails or time runs out, the carrier is dropped. */
export async function runBootstraps(
  carrier: Carrier,
  bootstraps: readonly Bootstrap[],
  options: WaitOptions,
): Promise<Bootstrapped> {
  if (bootstraps.length === 0) return { carrier };
  let handshake: Handshake | undefined;
  try {
    return await within(`The handshake with ${nameOf(carrier)}`, options, async (signal) => {
      let result: Bootstrapped = { carrier };
      for (const bootstrap of bootstraps) {
        handshake = new Handshake(result.carrier, signal);
        const next = await bootstrap(handshake);
        signal.throwIfAborted();
        result = {
          carrier: { remoteAddress: carrier.remoteAddress, ...streamsOf(next.carrier) },
          identity: next.identity ?? result.identity,
        };
      }
      return result;
    });
  } catch (error) {
    (handshake ?? new Handshake(carrier, AbortSignal.abort())).abort(error);
    throw error;
  }
}

function streamsOf({ readable, writable }: Carrier): Carrier {
  return { readable, writable };
}

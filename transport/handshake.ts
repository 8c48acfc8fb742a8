import type { Bytes } from "../protocol/byte_reader.ts";
import { concat } from "../protocol/byte_writer.ts";
import type { FrameFormat } from "../protocol/frame_decoder.ts";
import { foreignError } from "../protocol/prefix.ts";
import { decodeMessage, encodeMessage } from "../protocol/spark/codec.ts";
import { sparkFrames } from "../protocol/spark/frames.ts";
import type { Message, MessageType } from "../protocol/spark/messages.ts";
import { type Carrier, dropCarrier, nameOf } from "./carriers/carrier.ts";
import { ConnectionError } from "./errors.ts";
import { ignore, type WaitOptions, within } from "./waiting.ts";

/** What a bootstrap leaves for the next one, or for the connection. */
export interface Bootstrapped {
  /** From {@linkcode Handshake.finish}, or wrapped around that, as a cipher would be. */
  readonly carrier: Carrier;
  /** Who the peer has proved to be. It becomes `client.identity`. */
  readonly identity?: unknown;
  /** What to check if the connection fails before its first message. */
  readonly hint?: string;
}

/** A step that runs on a new connection before any handler does. Throwing closes it. */
export type Bootstrap = (handshake: Handshake) => Bootstrapped | Promise<Bootstrapped>;

/** A stranger has proved nothing yet, so its frames must be small. */
export const MAX_HANDSHAKE_FRAME_BYTES = 16 * 1024;

const LAST_WORD_MS = 200;

/** A carrier, one frame at a time, before the codec streams are attached. */
export class Handshake {
  readonly #carrier: Carrier;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #writer: WritableStreamDefaultWriter<Uint8Array>;
  readonly #onHeard: () => void;
  #unread: Bytes = new Uint8Array(0);

  /** `signal` aborts when the handshake's time is up, or its caller has left. */
  constructor(carrier: Carrier, readonly signal: AbortSignal, onHeard: () => void = ignore) {
    this.#onHeard = onHeard;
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

  /** Says why we hang up, and waits a moment for the peer to, or a reset could overtake that. */
  async refuse(reason?: Message<MessageType, Uint8Array>): Promise<void> {
    await within("", { timeoutMs: LAST_WORD_MS }, async () => {
      if (reason) await this.send(reason);
      await this.#writer.close();
      while (!(await this.#reader.read()).done);
    }).catch(ignore);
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
    this.#reader.cancel(reason).catch(ignore);
    this.#writer.abort(reason).catch(ignore);
    dropCarrier(this.#carrier, reason);
  }

  async #fill(size: number): Promise<void> {
    while (this.#unread.length < size) {
      const { value } = await this.#reader.read();
      if (!value) {
        throw foreignError(this.#unread) ??
          new ConnectionError(`${nameOf(this.#carrier)} hung up in the handshake`);
      }
      this.#onHeard();
      this.#unread = concat([this.#unread, value]);
    }
  }
}

/**
 * The circumstances of a new connection.
 * @ignore
 */
export interface Admission {
  /** Aborts when nobody wants the connection any more. */
  readonly signal?: AbortSignal;
  /** Who the peer is, if that is known beforehand. */
  readonly identity?: unknown;
  /** Called when bytes come from the peer. */
  onHeard?(): void;
}

/** `null` and `false` are what a failed look-up gives, so they vouch for nobody. */
export function toIdentity(claimed: unknown): unknown {
  return claimed === false ? undefined : claimed ?? undefined;
}

/** Like `within`, with an error that names the setting. */
export function withinHandshake<T>(
  peer: string,
  { timeoutKey = "spark.network.auth.rpcTimeout", ...limits }: WaitOptions & {
    timeoutKey?: string;
  },
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  let own: AbortSignal | undefined;
  return within(`The handshake with ${peer}`, limits, (signal) => task(own = signal)).catch(
    (error) => {
      if (!own?.aborted || limits.signal?.aborted) throw error;
      throw new DOMException(`${error.message}, the handshake timeout (${timeoutKey})`, error.name);
    },
  );
}

/** Runs bootstraps in order. If one fails or time runs out, the carrier is dropped. */
export async function runBootstraps(
  carrier: Carrier,
  bootstraps: readonly Bootstrap[],
  { signal, identity, onHeard }: Admission,
  timeoutMs: number,
  timeoutKey?: string,
): Promise<Bootstrapped> {
  let result: Bootstrapped = { carrier, identity };
  let handshake: Handshake | undefined;
  if (bootstraps.length === 0 && !carrier.ready) return result;
  try {
    return await withinHandshake(
      nameOf(carrier),
      { signal, timeoutMs, timeoutKey },
      async (signal) => {
        await carrier.ready?.(onHeard);
        for (const bootstrap of bootstraps) {
          signal.throwIfAborted();
          const next = await bootstrap(handshake = new Handshake(result.carrier, signal, onHeard));
          const { readable, writable } = next.carrier;
          result = {
            carrier: {
              readable,
              writable,
              remoteAddress: carrier.remoteAddress,
              hasSlowWrites: carrier.hasSlowWrites || next.carrier.hasSlowWrites,
            },
            identity: identity ?? next.identity ?? result.identity,
            hint: next.hint ?? result.hint,
          };
        }
        if (signal.aborted) dropCarrier(result.carrier, signal.reason);
        return result;
      },
    );
  } catch (error) {
    if (handshake) handshake.abort(error);
    else dropCarrier(carrier, error);
    throw error;
  }
}

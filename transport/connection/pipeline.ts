import { concat } from "../../protocol/byte_writer.ts";
import type { EncoderStream } from "../../protocol/encoder_stream.ts";
import type { Frame, FrameFormat } from "../../protocol/frame_decoder.ts";
import { FrameDecoderStream } from "../../protocol/frame_decoder_stream.ts";
import type { Carrier } from "../carriers/carrier.ts";
import { RecyclingStream } from "../recycling_stream.ts";
import { ignore } from "../waiting.ts";
import { LIGHT_BYTES } from "./limits.ts";

/** A wire format, with fresh streams for one connection. */
export interface Codec<In, Out> {
  readonly frames: FrameFormat;
  readonly decoder: TransformStream<readonly Frame[], In[]>;
  readonly encoder: EncoderStream<Out>;
}

/** Large chunks are written in pieces, small on a slow link, so that progress shows as activity. */
const MIN_PIECE_BYTES = 64 * 1024;
const MAX_PIECE_BYTES = 2 * 1024 * 1024;
const QUICK_WRITE_MS = 10;

/**
 * A carrier joined to a codec's streams.
 *
 *     carrier.readable → FrameDecoderStream → decoder → read()
 *     carrier.writable ←                      encoder ← write()
 *
 * Both ends are pumped by hand rather than piped, to learn when a buffer can be used again.
 */
export class Pipeline<In, Out> {
  /** When a byte last moved, in either direction. */
  lastActive: number = performance.now();
  /** When a byte last arrived. */
  lastHeard: number = this.lastActive;
  /** Why the input ended, if the carrier failed. What it gave before that is still delivered. */
  readError: unknown;
  bytesRead = 0;
  bytesWritten = 0;
  /** About how much has arrived that is not yet a message. */
  unframedBytes = 0;
  /** When the latest whole message arrived, or 0. */
  lastMessage = 0;
  /** Hears when `unframedBytes` changes to or from over `LIGHT_BYTES`, and may hold reading up. */
  onHeavy: (() => Promise<void> | void) | undefined;

  readonly #fromPeer: ReadableStreamDefaultReader<Uint8Array>;
  readonly #toPeer: WritableStreamDefaultWriter<Uint8Array>;
  readonly #decoded: ReadableStreamDefaultReader<In[]>;
  readonly #encoder: EncoderStream<Out>;
  readonly #toEncode: WritableStreamDefaultWriter<readonly Out[]>;
  readonly #encoded: ReadableStreamDefaultReader<Uint8Array>;
  #pieceBytes = MIN_PIECE_BYTES;

  constructor(
    carrier: Carrier,
    { frames, decoder, encoder }: Codec<In, Out>,
  ) {
    const frameDecoder = new FrameDecoderStream(frames);
    this.#fromPeer = carrier.readable.getReader();
    this.#toPeer = carrier.writable.getWriter();
    this.#decoded = frameDecoder.readable.pipeThrough(decoder).getReader();
    this.#encoder = encoder;
    this.#toEncode = encoder.writable.getWriter();
    this.#encoded = encoder.readable.getReader();
    // A decoding error comes out of `read`.
    this.#feed(carrier.readable, frameDecoder.writable.getWriter()).catch(ignore);
  }

  read(): Promise<ReadableStreamReadResult<In[]>> {
    return this.#decoded.read();
  }

  /** Call it with each batch that `read` gives. */
  noteMessages(): void {
    const wasHeavy = this.unframedBytes > LIGHT_BYTES;
    this.unframedBytes = 0;
    this.lastMessage = this.lastHeard;
    if (wasHeavy) this.onHeavy?.();
  }

  /** Resolves when the carrier has taken every byte, and then `after`. One write at a time. */
  async write(batch: readonly Out[], after?: Uint8Array): Promise<void> {
    this.#toEncode.write(batch).catch(ignore); // An encoding error comes out of the read below.
    for (let count = 1, isLast = false; !isLast; count++) {
      const chunk = (await this.#encoded.read()).value!;
      isLast = count >= this.#encoder.chunkCount;
      await this.writeBytes(isLast && after ? concat([chunk, after]) : chunk);
    }
    this.#encoder.recycle();
  }

  async writeBytes(chunk: Uint8Array): Promise<void> {
    if (chunk.length <= MIN_PIECE_BYTES) {
      await this.#toPeer.write(chunk);
      this.bytesWritten += chunk.length;
      this.lastActive = performance.now();
      return;
    }
    for (let at = 0; at < chunk.length;) {
      const start = performance.now();
      await this.#toPeer.write(chunk.subarray(at, at += this.#pieceBytes));
      this.bytesWritten += this.#pieceBytes;
      this.lastActive = performance.now();
      const next = this.lastActive - start < QUICK_WRITE_MS ? this.#pieceBytes * 2 : 0;
      this.#pieceBytes = Math.max(MIN_PIECE_BYTES, Math.min(next, MAX_PIECE_BYTES));
    }
  }

  /** Tells the peer that nothing more will come. */
  end(): Promise<void> {
    return this.#toPeer.close();
  }

  abort(reason: unknown): void {
    this.#fromPeer.cancel(reason).catch(ignore);
    this.#toPeer.abort(reason).catch(ignore);
    this.#decoded.cancel(reason).catch(ignore);
  }

  async #feed(
    source: ReadableStream,
    frames: WritableStreamDefaultWriter,
  ): Promise<void> {
    while (true) {
      let chunk: Uint8Array | undefined;
      try {
        chunk = (await this.#fromPeer.read()).value;
      } catch (error) {
        this.readError = error;
      }
      if (chunk === undefined) return frames.close();
      this.lastHeard = this.lastActive = performance.now();
      this.bytesRead += chunk.length;
      if ((this.unframedBytes += chunk.length) > LIGHT_BYTES) await this.onHeavy?.();
      await frames.write(chunk);
      RecyclingStream.recycle(source);
    }
  }
}

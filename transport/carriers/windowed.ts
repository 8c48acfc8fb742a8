// WebSockets and message ports deliver whole messages and cannot be paused, so this carrier has a
// window of its own. docs/formats.md has the format.
//
//   message = u8 kind | u24 credit | data

import type { Bytes } from "../../protocol/byte_reader.ts";
import { u32At } from "../../protocol/frame_decoder.ts";
import { ProtocolError } from "../../protocol/protocol_error.ts";
import { Alarm } from "../waiting.ts";
import type { Carrier } from "./carrier.ts";

const [DATA, END, RESET] = [0, 1, 2];

/** Flags of a sender whose next write Nagle's algorithm holds until we send something. */
const [ANSWER_SOON, ANSWER_NOW] = [0x80, 0x40];
const KIND_MASK = 0x3f;

/** The longest that such a sender is left waiting. TCP's own acknowledgement would take 40 ms. */
const ANSWER_MS = 1;
/** A header may leave after any of our answers, so they go on until its message has come. */
const MAX_ANSWERS = 20;

/**
 * Deno writes a larger message's header apart, and Nagle's algorithm then holds the rest, unless
 * that fills enough segments to be acknowledged at once. So a whole one goes ahead, to be
 * answered, and a short rest is cut into more of them.
 */
const WHOLE_WRITE_BYTES = 1020;
const CUT_BYTES = 8 * 1024;
const BULK_BYTES = 160 * 1024;

const HEADER_BYTES = 4;
const MAX_DATA_BYTES = 256 * 1024;

/** How much either side may send that the other has not consumed. */
export const WINDOW_BYTES = 4 * 1024 * 1024;

/** What a message costs beyond its data, so that tiny ones cannot pile up. */
const MESSAGE_COST = 256;

/** A link that moves messages, in order. */
interface MessageLink {
  send(message: Bytes): void;
  close(): void;
}

/** A carrier over a message link, whose owner calls `receive` and `lose`. */
export class WindowedCarrier implements Carrier {
  readonly readable: ReadableStream<Bytes>;
  readonly writable: WritableStream<Uint8Array>;

  /** Whether Nagle's algorithm is on for what we send. */
  hasNagle = false;

  readonly #link: MessageLink;
  #input!: ReadableStreamDefaultController<Bytes>;
  #output!: WritableStreamDefaultController;
  /** What we may still send. */
  #credit = WINDOW_BYTES;
  /** What the peer has sent, and has not had back as credit. */
  #received = 0;
  #hasPeerEnded = false;
  #hasEnded = false;
  #isGone = false;
  #answersOwed = 0;
  readonly #answerAlarm = new Alarm(() => {
    if (this.#answersOwed <= 0) return;
    this.#send(DATA);
    this.#owe(this.#answersOwed - 1);
  });
  #onCredit: (() => void) | undefined;

  constructor(link: MessageLink, readonly remoteAddress: string) {
    this.#link = link;
    const drop = () => this.#drop(new Error("the carrier was dropped"));
    this.readable = new ReadableStream<Bytes>({
      start: (input) => void (this.#input = input),
      // Credit normally travels with data. Alone, it would meet Nagle's delay on some sockets.
      pull: () => void (this.#consumed >= WINDOW_BYTES / 4 && this.#send(DATA)),
      cancel: drop,
    }, { highWaterMark: WINDOW_BYTES + 1, size: costOf });
    this.writable = new WritableStream({
      start: (output) => (this.#output = output).signal?.addEventListener("abort", drop),
      write: (chunk) => this.#write(chunk),
      close: () => {
        this.#send(END);
        this.#hasEnded = true;
        if (this.#hasPeerEnded) this.lose();
      },
      abort: drop,
    });
  }

  get hasSlowWrites(): boolean {
    return this.hasNagle;
  }

  receive(message: unknown): void {
    if (this.#isGone) return;
    const bytes = message instanceof ArrayBuffer ? new Uint8Array(message) : message as Bytes;
    if (
      !(bytes instanceof Uint8Array) || bytes.length < HEADER_BYTES ||
      (bytes[0] & KIND_MASK) > RESET
    ) {
      return this.#drop(new ProtocolError("The peer does not speak Flintwire's message format"));
    }
    const data = bytes.subarray(HEADER_BYTES);
    this.#credit += u32At(bytes, 0) & 0xff_ffff;
    if (data.length > 0) this.#received += costOf(data);
    const isTooMuch = data.length > (this.#hasPeerEnded ? 0 : MAX_DATA_BYTES);
    if (isTooMuch || this.#received > WINDOW_BYTES || this.#credit > WINDOW_BYTES) {
      return this.#drop(new ProtocolError("The peer has overrun its window"));
    }
    if (data.length > 0) this.#input.enqueue(data);
    this.#onCredit?.();
    const kind = bytes[0] & KIND_MASK;
    if (bytes[0] & ANSWER_SOON && !this.hasNagle) {
      if (bytes[0] & ANSWER_NOW) this.#send(DATA);
      this.#owe(bytes[0] & ANSWER_NOW ? MAX_ANSWERS : 1);
    }
    if (kind === END) this.#endInput();
    if (kind === RESET || (this.#hasPeerEnded && this.#hasEnded)) this.lose();
  }

  /** The link has closed. What has arrived can still be read. */
  lose(): void {
    if (this.#isGone) return;
    this.#isGone = true;
    this.#answerAlarm.clear();
    this.#endInput();
    this.#output.error(new Error("the link has closed"));
    this.#onCredit?.();
    this.#link.close();
  }

  get #consumed(): number {
    return this.#hasPeerEnded ? 0 : this.#received - (WINDOW_BYTES + 1 - this.#input.desiredSize!);
  }

  async #write(chunk: Uint8Array): Promise<void> {
    for (let at = 0, wasCut = false; at < chunk.length;) {
      const left = chunk.length - at;
      const isCut: boolean = this.hasNagle && left < (wasCut ? CUT_BYTES : BULK_BYTES);
      const isHerald = isCut && !wasCut && left > WHOLE_WRITE_BYTES;
      const data = chunk.subarray(at, at += isCut ? WHOLE_WRITE_BYTES : MAX_DATA_BYTES);
      wasCut = isCut;
      while (this.#credit < costOf(data) && !this.#isGone) {
        await new Promise<void>((resume) => this.#onCredit = resume);
      }
      this.#credit -= costOf(data);
      this.#send(isHerald ? DATA | ANSWER_NOW : DATA, data);
      if (this.#isGone) throw new Error("the link has closed");
    }
  }

  #send(kind: number, data?: Uint8Array): void {
    if (this.#isGone) return;
    const credit = kind === RESET ? 0 : this.#consumed;
    const message = new Uint8Array(HEADER_BYTES + (data?.length ?? 0));
    if (this.#answersOwed === 1) this.#answersOwed = 0;
    message.set([this.hasNagle ? kind | ANSWER_SOON : kind, credit >> 16, credit >> 8, credit]);
    if (data) message.set(data, HEADER_BYTES);
    this.#received -= credit;
    try {
      this.#link.send(message);
    } catch {
      this.lose();
    }
  }

  #owe(answers: number): void {
    this.#answersOwed = answers;
    if (answers > 0) this.#answerAlarm.ringBy(performance.now() + ANSWER_MS);
  }

  #endInput(): void {
    if (!this.#hasPeerEnded) this.#input.close();
    this.#hasPeerEnded = true;
  }

  #drop(reason: Error): void {
    this.#input.error(reason);
    this.#hasPeerEnded = true;
    this.#send(RESET);
    this.lose();
  }
}

function costOf(data: Uint8Array): number {
  return data.length + MESSAGE_COST;
}

// AES/GCM/NoPadding, as in Spark's GcmTransportCipher. Each write is one record.
//
//   record  = i64 total, counting itself | u8 header size | salt | 7-byte nonce prefix | segments
//   segment = up to 32752 bytes of ciphertext | 16-byte tag
//   nonce   = prefix | i32 index | 01 for the last segment, else 00

import type { Bytes } from "../../protocol/byte_reader.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { ProtocolError } from "../../protocol/protocol_error.ts";
import { deriveGcmKey, random } from "./auth_engine.ts";
import type { CipherStage } from "./cipher.ts";

const TOTAL_BYTES = 8;
const PREFIX_BYTES = 7;
const TAG_BYTES = 16;
const SEGMENT_BYTES = 32 * 1024;
const PLAIN_SEGMENT_BYTES = SEGMENT_BYTES - TAG_BYTES;

/** A JVM sends a whole file as one record. More than this would overflow the segments' index. */
const MAX_RECORD_BYTES = 2 ** 31 * SEGMENT_BYTES;

/** 2 GiB at most, far below what one AES-GCM key may protect. */
const SEGMENTS_PER_SALT = 65_536;
const KEYS_KEPT = 128;

/** The session's key, as HKDF material, and its size. */
interface GcmKey {
  readonly material: CryptoKey;
  readonly bytes: number;
}

function headBytes({ bytes }: GcmKey): number {
  return TOTAL_BYTES + 1 + bytes + PREFIX_BYTES;
}

/** A record's key depends on its size and its salt. Deriving one costs as much as using it. */
class RecordKeys {
  readonly #recent = new Map<string, Promise<CryptoKey>>();

  constructor(readonly session: GcmKey) {}

  of(head: Bytes): Promise<CryptoKey> {
    const name = head.subarray(0, -PREFIX_BYTES).toHex();
    let key = this.#recent.get(name);
    if (key) return key;
    const [total, salt] = [
      head.subarray(0, TOTAL_BYTES),
      head.subarray(TOTAL_BYTES + 1, -PREFIX_BYTES),
    ];
    if (this.#recent.size === KEYS_KEPT) this.#recent.clear();
    this.#recent.set(
      name,
      key = deriveGcmKey(this.session.material, salt, total, this.session.bytes),
    );
    return key;
  }
}

function segmentParams(head: Bytes, index: number, isLast: boolean): AesGcmParams {
  const iv = new Uint8Array(PREFIX_BYTES + 5);
  iv.set(head.subarray(-PREFIX_BYTES));
  iv.set([index >> 24, index >> 16, index >> 8, index, +isLast], PREFIX_BYTES);
  return { name: "AES-GCM", iv };
}

/**
 * Spark draws a salt and a nonce prefix for each record. We draw a salt for every so many, and
 * count the prefix up: no nonce repeats under a key, and records of one size share theirs.
 */
export class GcmEncryptor implements CipherStage {
  readonly #keys: RecordKeys;
  readonly #fresh: (length: number) => Bytes;
  #saltAndPrefix!: Bytes;
  #segments = Infinity;

  /** `fresh` gives a salt and the first nonce prefix. */
  constructor(readonly key: GcmKey, fresh: (length: number) => Bytes = random) {
    this.#keys = new RecordKeys(key);
    this.#fresh = fresh;
  }

  async update(plain: Uint8Array): Promise<Bytes> {
    const count = Math.max(1, Math.ceil(plain.length / PLAIN_SEGMENT_BYTES));
    const head = new Uint8Array(headBytes(this.key));
    new DataView(head.buffer).setBigInt64(
      0,
      BigInt(head.length + plain.length + count * TAG_BYTES),
    );
    head[TOTAL_BYTES] = head.length - TOTAL_BYTES;
    head.set(this.#next(count), TOTAL_BYTES + 1);
    const key = await this.#keys.of(head);
    const segments = await Promise.all(Array.from({ length: count }, (_, i) => {
      const piece = plain.subarray(i * PLAIN_SEGMENT_BYTES, (i + 1) * PLAIN_SEGMENT_BYTES) as Bytes;
      return crypto.subtle.encrypt(segmentParams(head, i, i === count - 1), key, piece);
    }));
    return join([head.slice().buffer, ...segments]);
  }

  #next(segments: number): Bytes {
    if ((this.#segments += segments) > SEGMENTS_PER_SALT) {
      this.#segments = segments;
      return this.#saltAndPrefix = this.#fresh(this.key.bytes + PREFIX_BYTES);
    }
    const view = new DataView(
      this.#saltAndPrefix.buffer,
      this.#saltAndPrefix.byteOffset + this.key.bytes,
    );
    view.setUint32(PREFIX_BYTES - 4, view.getUint32(PREFIX_BYTES - 4) + 1);
    return this.#saltAndPrefix;
  }
}

/** Gives each segment as soon as its tag has been checked, however the input is split. */
export class GcmDecryptor implements CipherStage {
  readonly #keys: RecordKeys;
  /** Collects the head or the segment that is due. */
  #piece: Bytes;
  #filled = 0;
  #record: { head: Bytes; key: Promise<CryptoKey>; index: number; remaining: number } | undefined;

  constructor(key: GcmKey) {
    this.#keys = new RecordKeys(key);
    this.#piece = new Uint8Array(headBytes(key));
  }

  async update(input: Uint8Array): Promise<Bytes> {
    const opening: Promise<ArrayBuffer>[] = [];
    try {
      for (let at = 0; at < input.length;) {
        const part = input.subarray(at, at + this.#piece.length - this.#filled);
        this.#piece.set(part, this.#filled);
        at += part.length;
        if ((this.#filled += part.length) === this.#piece.length) {
          this.#complete(this.#piece, opening);
        } else if (!this.#record && this.#filled > TOTAL_BYTES) this.#bodyBytes(this.#piece);
      }
    } catch (error) {
      await Promise.allSettled(opening);
      throw error;
    }
    const segments = await Promise.all(opening).catch((cause) => {
      throw new ProtocolError("A GCM record fails its check, so it was altered", { cause });
    });
    if (this.#record) await this.#record.key; // So that no work outlives the call.
    return segments.length === 1 ? new Uint8Array(segments[0]) : join(segments);
  }

  end(): void {
    if (this.#record || this.#filled > 0) {
      throw new ProtocolError("The input ended inside a GCM record");
    }
  }

  #complete(piece: Bytes, opening: Promise<ArrayBuffer>[]): void {
    const record = this.#record;
    if (record) {
      const params = segmentParams(
        record.head,
        record.index++,
        (record.remaining -= piece.length) === 0,
      );
      opening.push(
        record.key.then((key) => crypto.subtle.decrypt(params, key, piece)).finally(() =>
          piece.buffer.transfer(0)
        ),
      );
      if (record.remaining === 0) this.#record = undefined;
    } else {
      const remaining = this.#bodyBytes(piece);
      this.#record = { head: piece, key: this.#keys.of(piece), index: 0, remaining };
    }
    this.#piece = new Uint8Array(
      this.#record
        ? Math.min(this.#record.remaining, SEGMENT_BYTES)
        : headBytes(this.#keys.session),
    );
    this.#filled = 0;
  }

  /** Needs only the first nine bytes of the head, which is all that another cipher may send. */
  #bodyBytes(head: Bytes): number {
    const size = Number(new DataView(head.buffer).getBigInt64(0)) - head.length;
    const isValid = size >= TAG_BYTES && size <= MAX_RECORD_BYTES;
    if (isValid && head[TOTAL_BYTES] === head.length - TOTAL_BYTES) return size;
    throw new ProtocolError("The peer has not sent a GCM record");
  }
}

/** Frees the parts at once, since collecting them costs more than encrypting them. */
function join(parts: ArrayBuffer[]): Bytes {
  const whole = concat(parts.map((part) => new Uint8Array(part)));
  for (const part of parts) part.transfer(0);
  return whole;
}

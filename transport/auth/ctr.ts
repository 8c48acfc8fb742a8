import type { Bytes } from "../../protocol/byte_reader.ts";
import type { CipherStage } from "./cipher.ts";

const MIN_BLOCK_BYTES = 1024;
const MAX_BLOCK_BYTES = 256 * 1024;

let zeros: Bytes | undefined;

/**
 * One direction of `AES/CTR/NoPadding`: a keystream that runs on across writes, with the whole IV
 * as a big-endian counter. WebCrypto makes the keystream a block ahead, off this thread, so that
 * a message seldom waits for it.
 */
export class CtrStage implements CipherStage {
  readonly #key: CryptoKey;
  #counter: bigint;
  #blockBytes = MIN_BLOCK_BYTES;
  #next: Promise<ArrayBuffer>;
  #keystream = new DataView(new ArrayBuffer(0));
  #used = 0;
  #latest: ArrayBuffer | undefined;
  #spare: ArrayBuffer | undefined;

  constructor(key: CryptoKey, iv: Bytes) {
    this.#key = key;
    this.#counter = BigInt(`0x${iv.toHex()}`);
    this.#next = this.#generate();
  }

  async update(input: Uint8Array): Promise<Bytes> {
    const { length } = input;
    const spare = this.#spare;
    const fits = spare && spare.byteLength >= length &&
      spare.byteLength <= MAX_BLOCK_BYTES + 4 * length;
    const buffer = this.#latest = fits ? spare : new ArrayBuffer(length);
    this.#spare = undefined;
    const [from, to] = [new DataView(input.buffer, input.byteOffset, length), new DataView(buffer)];
    for (let at = 0; at < length;) {
      if (this.#used === this.#keystream.byteLength) {
        this.#keystream.buffer.transfer(0); // Frees it without waiting for a collection.
        this.#keystream = new DataView(await this.#next);
        this.#used = 0;
        this.#next = this.#generate();
      }
      const count = Math.min(length - at, this.#keystream.byteLength - this.#used);
      xor(from, to, at, this.#keystream, this.#used, count);
      this.#used += count;
      at += count;
    }
    return new Uint8Array(buffer, 0, length);
  }

  recycle(): void {
    this.#spare = this.#latest;
  }

  /** Blocks start small and grow, so that a quiet connection holds little. */
  #generate(): Promise<ArrayBuffer> {
    const size = this.#blockBytes;
    const counter = Uint8Array.fromHex(this.#counter.toString(16).padStart(32, "0"));
    this.#counter = BigInt.asUintN(128, this.#counter + BigInt(size / 16));
    this.#blockBytes = Math.min(2 * size, MAX_BLOCK_BYTES);
    const params = { name: "AES-CTR", counter, length: 128 };
    return crypto.subtle.encrypt(
      params,
      this.#key,
      (zeros ??= new Uint8Array(MAX_BLOCK_BYTES)).subarray(0, size),
    );
  }
}

function xor(
  from: DataView,
  to: DataView,
  at: number,
  keystream: DataView,
  used: number,
  count: number,
): void {
  let i = 0;
  for (; i + 8 <= count; i += 8) {
    to.setBigInt64(
      at + i,
      from.getBigInt64(at + i, true) ^ keystream.getBigInt64(used + i, true),
      true,
    );
  }
  for (; i < count; i++) to.setUint8(at + i, from.getUint8(at + i) ^ keystream.getUint8(used + i));
}

import type { Bytes } from "../../protocol/byte_reader.ts";
import type { Carrier } from "../carriers/carrier.ts";
import { RecyclingStream } from "../recycling_stream.ts";
import { ignore } from "../waiting.ts";

/** One direction of a cipher. It is finished with its input once it has given the output. */
export interface CipherStage {
  /** The output may be empty, until more input has come. */
  update(input: Uint8Array): Bytes | Promise<Bytes>;
  /** The latest output is done with, so its space can be used again. */
  recycle?(): void;
  /** Throws if the input must not end here. */
  end?(): void;
}

/** Encrypts a whole write at a time, since each call to WebCrypto costs as much as many messages. */
export function withCipher(carrier: Carrier, encrypt: CipherStage, decrypt: CipherStage): Carrier {
  const [reader, writer] = [carrier.readable.getReader(), carrier.writable.getWriter()];
  const readable = new RecyclingStream({
    async pull(output) {
      try {
        for (let chunk; (chunk = (await reader.read()).value);) {
          const plain = await decrypt.update(chunk);
          RecyclingStream.recycle(carrier.readable);
          if (plain.length > 0) return output.enqueue(plain);
        }
        decrypt.end?.();
        output.close();
      } catch (error) {
        reader.cancel(error).catch(ignore);
        throw error;
      }
    },
    cancel: (reason) => reader.cancel(reason),
  }, () => decrypt.recycle?.());
  const abort = (reason: unknown) => writer.abort(reason).catch(ignore);
  const writable = new WritableStream<Uint8Array>({
    start: ({ signal }) => signal?.addEventListener("abort", () => abort(signal.reason)),
    async write(chunk) {
      await writer.write(await encrypt.update(chunk));
      encrypt.recycle?.();
    },
    close: () => writer.close(),
    abort,
  });
  return { readable, writable };
}

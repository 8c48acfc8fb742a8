import type { BlockMessage, CORRUPTION_CAUSES } from "../protocol/spark/block_messages.ts";
import { RpcError } from "../transport/errors.ts";
import { delay } from "../transport/waiting.ts";
import { BlockFile } from "./block_file.ts";
import { MapOutput } from "./map_outputs.ts";
import type { Registration } from "./registry.ts";

/** Takes the checksum so far, if there is one, and gives the next. */
type Checksum = (bytes: Uint8Array, soFar?: number) => number;

const PIECE_BYTES = 1024 * 1024;

export const CHECKSUMS = /* @__PURE__ */ new Map<string, Checksum>([
  ["ADLER32", adler32],
  ["CRC32", /* @__PURE__ */ crc(0xedb88320)],
  ["CRC32C", /* @__PURE__ */ crc(0x82f63b78)],
]);

/** Compares the checksums of a block that its writer stored, its reader saw, and the disk has now. */
export async function diagnose(
  executor: Registration,
  { shuffleId, mapId, reduceId, checksum, algorithm }: BlockMessage<"DiagnoseCorruption">,
): Promise<typeof CORRUPTION_CAUSES[number]> {
  const update = CHECKSUMS.get(algorithm);
  if (!update) return "UNSUPPORTED_CHECKSUM_ALGORITHM";
  const stem = `shuffle_${shuffleId}_${mapId}_0`;
  try {
    using output = new MapOutput(executor, stem);
    const [offset, size] = output.rangeOf({ shuffleId, mapId, start: reduceId, end: undefined });
    using sums = BlockFile.open(executor, `${stem}.checksum.${algorithm}`);
    if (sums.size < (reduceId + 1) * 8) return "UNKNOWN_ISSUE";
    const stored = new DataView(sums.read(new Uint8Array(8), reduceId * 8).buffer).getBigInt64(0);
    const buffer = new Uint8Array(Math.min(size, PIECE_BYTES));
    let actual = update(new Uint8Array(0));
    for (let done = 0; done < size; done += PIECE_BYTES) {
      if (done > 0) await delay(0); // Other requests get a turn.
      actual = update(output.data.read(buffer.subarray(0, size - done), offset + done), actual);
    }
    if (stored !== BigInt(actual)) return "DISK_ISSUE";
    return stored === checksum ? "CHECKSUM_VERIFY_PASS" : "NETWORK_ISSUE";
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
    return error.code === "corrupt" ? "DISK_ISSUE" : "UNKNOWN_ISSUE";
  }
}

function adler32(bytes: Uint8Array, soFar = 1): number {
  let [low, high] = [soFar & 0xffff, soFar >>> 16];
  for (let i = 0; i < bytes.length; i++) {
    low = (low + bytes[i]) % 65521;
    high = (high + low) % 65521;
  }
  return (high << 16 | low) >>> 0;
}

/** `polynomial` is in reversed bit order. */
function crc(polynomial: number): Checksum {
  let table: Int32Array | undefined;
  return (bytes, soFar = 0) => {
    table ??= Int32Array.from({ length: 256 }, (_, value) => {
      for (let bit = 0; bit < 8; bit++) value = value >>> 1 ^ (value & 1 ? polynomial : 0);
      return value;
    });
    let value = ~soFar;
    for (let i = 0; i < bytes.length; i++) value = value >>> 8 ^ table[(value ^ bytes[i]) & 0xff];
    return ~value >>> 0;
  };
}

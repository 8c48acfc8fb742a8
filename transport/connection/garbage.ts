// Every received byte ends up in a new ArrayBuffer. V8 sweeps young ones, which is cheap, only
// once they add up to 64 MiB, and in a small heap it starts a full collection long before that.
// Deno has no call to tune either. Both are steered here with buffers that are never touched, so
// they take address space but no memory. docs/performance.md has the measurements.

const MIB = 1024 * 1024;
const SWEEP_THRESHOLD_BYTES = 64 * MIB;

/** Few enough for the buffers to be used again while they are in the processor's cache. */
const MIN_BYTES_PER_SWEEP = 4 * MIB;
/** Sweeps that take long come more rarely. */
const BYTES_PER_SWEEP_MS = 16 * MIB;
const MAX_BYTES_PER_SWEEP = 16 * MIB;

/** What survives two sweeps stays until a full collection, and a large frame lives long. */
const LARGE_FRAME_BYTES = 512 * 1024;
const LARGE_FRAME_WEIGHT = 1 / 8;

/** V8 lets external memory grow by a tenth between full collections: more than the threshold. */
const HEADROOM_BYTES = 1024 * MIB;
/** Once it has freed a buffer of this size, glibc keeps twice as much for the next ones. */
const KEPT_BYTES = 16 * MIB;

let headroom: ArrayBuffer | undefined;
let bytesToSweep = MAX_BYTES_PER_SWEEP;

/** Counts the bytes of one batch of messages, and prompts a sweep now and then if that pays. */
export function noteReceived(bytes: number, isRawBody: boolean): void {
  // Without headroom a prompt can cost a full collection, which only a bulk transfer is worth.
  if (!isRawBody && !headroom) return;
  bytesToSweep -= !isRawBody && bytes > LARGE_FRAME_BYTES ? bytes * LARGE_FRAME_WEIGHT : bytes;
  // An edge worker would count the ballast against its memory limit.
  if (bytesToSweep > 0 || !("Deno" in globalThis)) return;
  const start = performance.now();
  const ballast = reserve(SWEEP_THRESHOLD_BYTES);
  new ArrayBuffer(128); // The threshold is checked on the next allocation.
  ballast?.transfer(0);
  const earned = headroom ? (performance.now() - start) * BYTES_PER_SWEEP_MS : Infinity;
  bytesToSweep = Math.min(Math.max(MIN_BYTES_PER_SWEEP, earned), MAX_BYTES_PER_SWEEP);
}

/**
 * Speeds up a Deno thread that receives hundreds of megabytes a second, by making V8's full
 * collections rare. It reserves 1 GiB of address space for good. That takes no memory, but shows as
 * `external` in `Deno.memoryUsage()`, which is why the library waits to be asked.
 */
export function reserveHeadroom(): void {
  if (headroom) return;
  reserve(KEPT_BYTES)?.transfer(0);
  headroom = reserve(HEADROOM_BYTES);
}

function reserve(bytes: number): ArrayBuffer | undefined {
  try {
    return new ArrayBuffer(bytes);
  } catch {
    return undefined; // Address space is limited here, and V8's defaults will do.
  }
}

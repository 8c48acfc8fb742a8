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
const LARGE_FRAME_BYTES = 256 * 1024;
const LARGE_FRAME_WEIGHT = 1 / 8;

/** V8 lets external memory grow by a tenth between full collections: more than the threshold. */
const HEADROOM_BYTES = 1024 * MIB;
/** Once it has freed a buffer of this size, glibc keeps twice as much for the next ones. */
const KEPT_BYTES = 16 * MIB;

/** Slower traffic, and a larger heap, are left to V8. */
const MAX_MS_PER_SWEEP = 250;
const MAX_HEAP_BYTES = 256 * MIB;

/** The connections whose traffic has called for the headroom, which lasts as long as they do. */
const busy = /* @__PURE__ */ new Set<object>();
let headroom: ArrayBuffer | undefined;
let bytesToSweep = MIN_BYTES_PER_SWEEP;
let lastSweep = -Infinity;

/** Hears of connections' input. */
export interface Collector {
  /** `frameBytes` is how long the frame that they belong to is so far. */
  noteReceived(connection: object, bytes: number, frameBytes: number): void;
  noteClosed(connection: object): void;
}

export const COLLECTOR: Collector = { noteReceived, noteClosed };

function noteReceived(connection: object, bytes: number, frameBytes: number): void {
  bytesToSweep -= frameBytes > LARGE_FRAME_BYTES ? bytes * LARGE_FRAME_WEIGHT : bytes;
  if (bytesToSweep > 0) return;
  const start = performance.now();
  if (start - lastSweep < MAX_MS_PER_SWEEP && (headroom ??= reserveHeadroom())) {
    busy.add(connection);
    const ballast = reserve(SWEEP_THRESHOLD_BYTES);
    new ArrayBuffer(128); // The threshold is checked on the next allocation.
    ballast?.transfer(0);
  }
  lastSweep = performance.now();
  const earned = (lastSweep - start) * BYTES_PER_SWEEP_MS;
  bytesToSweep = Math.min(Math.max(MIN_BYTES_PER_SWEEP, earned), MAX_BYTES_PER_SWEEP);
}

function noteClosed(connection: object): void {
  if (!busy.delete(connection) || busy.size > 0) return;
  headroom?.transfer(0);
  headroom = undefined;
}

function reserveHeadroom(): ArrayBuffer | undefined {
  // An edge worker would count it against its memory limit.
  if (!("Deno" in globalThis) || Deno.memoryUsage().heapTotal > MAX_HEAP_BYTES) return undefined;
  reserve(KEPT_BYTES)?.transfer(0);
  return reserve(HEADROOM_BYTES);
}

function reserve(bytes: number): ArrayBuffer | undefined {
  try {
    return new ArrayBuffer(bytes);
  } catch {
    return undefined; // Address space is limited here, and V8's defaults will do.
  }
}

// Every received byte ends up in a new ArrayBuffer. V8 sweeps young ones, which is cheap, only
// once they add up to 64 MiB, and in a small heap it starts a full collection long before that.
// Deno has no call to tune either. Both are steered here with buffers that are never touched, so
// they take address space but no memory. docs/performance.md has the measurements.

const MIB = 1024 * 1024;
const SWEEP_THRESHOLD_BYTES = 64 * MIB;
const SWEEP_EVERY_BYTES = 16 * MIB;

/** V8 lets external memory grow by a tenth between full collections: more than the threshold. */
const HEADROOM_BYTES = 1024 * MIB;

let unswept = 0;
let headroom: ArrayBuffer | undefined;

/** Counts received bytes, and prompts a sweep now and then if that pays. */
export function noteReceived(bytes: number, isBulk: boolean): void {
  // Without headroom a prompt can cost a full collection, which only a bulk transfer is worth.
  if (!(isBulk || headroom) || (unswept += bytes) < SWEEP_EVERY_BYTES) return;
  unswept = 0;
  if (!("Deno" in globalThis)) return; // A Worker would count it against its memory limit.
  const ballast = reserve(SWEEP_THRESHOLD_BYTES);
  new ArrayBuffer(128); // The threshold is checked on the next allocation.
  ballast?.transfer(0);
}

/** Makes full collections rare. Only for a process of our own: it shows as `external` memory. */
export function reserveHeadroom(): void {
  headroom ??= reserve(HEADROOM_BYTES);
}

function reserve(bytes: number): ArrayBuffer | undefined {
  try {
    return new ArrayBuffer(bytes);
  } catch {
    return undefined; // Address space is limited here, and V8's defaults will do.
  }
}

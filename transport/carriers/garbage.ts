const MIB = 1024 * 1024;

/** V8 sweeps young `ArrayBuffer`s, which is cheap, only once they add up to this. */
const V8_THRESHOLD_BYTES = 64 * MIB;
const COLLECT_EVERY_BYTES = 16 * MIB;

let uncollected = 0;

/**
 * Counts received bytes, which all end up in new buffers, and prompts V8 to collect those early.
 * Left alone, a fast download peaks near 200 MB and loses a third of its speed to full
 * collections. The ballast is never touched, so it takes address space but no memory.
 */
export function noteReceived(bytes: number): void {
  if ((uncollected += bytes) < COLLECT_EVERY_BYTES) return;
  uncollected = 0;
  const ballast = new ArrayBuffer(V8_THRESHOLD_BYTES);
  new ArrayBuffer(128); // The threshold is checked on the next allocation.
  ballast.transfer(0);
}

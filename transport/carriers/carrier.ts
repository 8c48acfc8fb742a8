/**
 * Anything that moves bytes in order, both ways. Closing `writable` ends one direction;
 * cancelling `readable` and aborting `writable` drops the link.
 */
export interface Carrier {
  /** Bytes from the peer. */
  readonly readable: ReadableStream<Uint8Array>;
  /** Bytes to the peer. It must be finished with a chunk once `write` resolves. */
  readonly writable: WritableStream<Uint8Array>;
  /** How errors and logs name the peer. */
  readonly remoteAddress?: string;
}

export function nameOf(carrier: Carrier): string {
  return carrier.remoteAddress ?? "the peer";
}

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
  /** Whether it runs inside TLS. */
  readonly isSecure?: boolean;
  /** Whether each write costs a wait, for a cipher or for Nagle's algorithm, so fewer are better. */
  readonly hasSlowWrites?: boolean;
  /** Resolves when a handshake of its own is done. The connection's deadline covers it. */
  ready?(onHeard?: () => void): Promise<unknown>;
}

export function nameOf(carrier: Carrier): string {
  return carrier.remoteAddress ?? "the peer";
}

/** Does nothing to a stream that is locked, whose holder must drop it. */
export function dropCarrier({ readable, writable }: Carrier, reason: unknown): void {
  Promise.allSettled([readable.cancel(reason), writable.abort(reason)]);
}

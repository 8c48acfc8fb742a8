/** Options of {@linkcode RpcError}. */
export interface RpcErrorOptions extends ErrorOptions {
  /** A short name that callers can test for. */
  code?: string;
  /** Details for the caller. */
  data?: unknown;
}

/**
 * A failure meant for the caller. It is the only thing a handler can throw that crosses the
 * wire, with its message, `code` and `data`, and it is what a call rejects with when the peer
 * answers with a failure. Any other throw arrives with the code `internal`.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * const error = new RpcError("No such user", { code: "not_found", data: { id: 7 } });
 * assertEquals(error.code, "not_found");
 * ```
 */
export class RpcError extends Error {
  /** Tells it from other errors where `instanceof` cannot, as across bundles. */
  override readonly name = "RpcError";
  /** A short name that callers can test for. Failures from a JVM have none. */
  readonly code: string | undefined;
  /** Details for the caller. */
  readonly data: unknown;

  /** The caller is shown all of `message`, so keep secrets out of it. */
  constructor(message: string, options: RpcErrorOptions = {}) {
    super(message, options);
    this.code = options.code;
    this.data = options.data;
  }
}

/** A connection could not be made, or ended. A call under way may or may not have run. */
export class ConnectionError extends Error {
  /** Tells it from other errors where `instanceof` cannot, as across bundles. */
  override readonly name = "ConnectionError";
}

/** What `timeoutMs` rejects with. It is the kind that `AbortSignal.timeout` gives. */
export function timeoutError(action: string, timeoutMs: number): DOMException {
  return new DOMException(`${action} timed out after ${timeoutMs} ms`, "TimeoutError");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A JVM's failure is a whole stack trace, whose start says it all. */
export function withoutStack(text: string): string {
  return text.split(/\r?\n[ \t]+at /, 1)[0];
}

/** The peers do not share a secret, or a way to prove it. */
export class AuthenticationError extends Error {
  /** Tells it from other errors where `instanceof` cannot, as across bundles. */
  override readonly name = "AuthenticationError";
}

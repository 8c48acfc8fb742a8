// Spark's failure messages hold free text. An RpcError's code and data go on a last line of their
// own, which a JVM shows as part of the message:
//
//   No such user
//   flintwire-error-v1 {"code":"not_found","data":{"id":7}}

import { ProtocolError } from "../protocol/protocol_error.ts";
import type { Message } from "../protocol/spark/messages.ts";
import { AuthenticationError, ConnectionError, RpcError } from "./errors.ts";

const MARKER = "\nflintwire-error-v1 ";

/** Where an error happened. */
export interface ErrorContext {
  /** The address of the peer, or of the listener. */
  readonly address: string;
  /** The id that the caller was given in place of the error, if there is a caller. */
  readonly id?: string;
}

/** Hears of errors that no caller can be told in full. */
export type ErrorListener = (error: unknown, context: ErrorContext) => void;

export function logError(error: unknown, { address, id }: ErrorContext): void {
  const label = `flintwire: ${address}${id ? `: internal error ${id}` : ""}:`;
  // The stack of such an error would show our read loop, not the cause.
  const isAboutPeer = error instanceof ConnectionError || error instanceof ProtocolError ||
    error instanceof AuthenticationError;
  console.error("%s", label, isAboutPeer ? printable(error.message) : error);
}

/** The user's listener, or the log, made safe to call from anywhere. */
export function guarded(listener: ErrorListener = logError): ErrorListener {
  return (error, context) => {
    Promise.try(listener, error, context).catch((thrown) => logError(thrown, context));
  };
}

/** Escapes control characters, so that a peer's text cannot forge lines or drive a terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** What a caller may see of `error`. Anything but an `RpcError` goes to `report` alone. */
export function toPublicError(error: unknown, report: (id: string) => void): RpcError {
  if (error instanceof RpcError) return error;
  const id = crypto.getRandomValues(new Uint8Array(6)).toHex();
  report(id);
  return new RpcError(`Internal error ${id}`, { code: "internal", data: { id } });
}

/** Throws if `data` is not JSON. */
export function encodeFailure({ message, code, data }: RpcError): string {
  const isPlain = code === undefined && data === undefined && !message.includes(MARKER);
  return isPlain ? message : message + MARKER + JSON.stringify({ code, data });
}

export function decodeFailure(text: string): RpcError {
  const at = text.lastIndexOf(MARKER);
  if (at < 0) return new RpcError(text);
  try {
    const { code, data } = JSON.parse(text.slice(at + MARKER.length));
    return new RpcError(text.slice(0, at), { code: code?.toString(), data });
  } catch {
    return new RpcError(text); // A JVM quoted one of our failures inside its own.
  }
}

/**
 * The message that fails a request, if its kind has one. A one-way message fails only when its
 * connection is refused, and that goes under the id 0, which no call has.
 */
export function failureFor(request: Message, error: string): Message | undefined {
  if (request.type === "ChunkFetchRequest") return { ...request, type: "ChunkFetchFailure", error };
  if (request.type === "StreamRequest") return { ...request, type: "StreamFailure", error };
  if (request.type === "OneWayMessage") return { type: "RpcFailure", requestId: 0n, error };
  if ("requestId" in request) return { type: "RpcFailure", requestId: request.requestId, error };
}

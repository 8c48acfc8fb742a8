/** Bytes that break the wire format. The connection that carried them is closed. */
export class ProtocolError extends Error {
  override readonly name = "ProtocolError";
}

/** Bytes that break the wire format. The connection that carried them is closed. */
export class ProtocolError extends Error {
  /** The same in every copy of the library, unlike the class. */
  override readonly name = "ProtocolError";
}

import { ProtocolError } from "./protocol_error.ts";

/** The error for a length prefix out of range. Most often the peer speaks something else. */
export function badPrefix(
  prefix: Uint8Array,
  length: number | bigint,
  min: number,
  max: number,
): ProtocolError {
  return foreignError(prefix) ??
    new ProtocolError(
      `Cannot read a frame of ${length} bytes: the size must be from ${min} to ${max}`,
    );
}

/** The error for the start of a frame that belongs to a protocol that we know. */
export function foreignError(prefix: Uint8Array): ProtocolError | undefined {
  const foreign = foreignProtocol(prefix);
  if (foreign) return new ProtocolError(`The peer seems to speak ${foreign}, and we do not here`);
}

function foreignProtocol(prefix: Uint8Array): string | undefined {
  const text = String.fromCharCode(...prefix);
  if (/^(GET |HEAD|POST|PUT |PATC|DELE|OPTI|CONN|TRAC|PRI |HTTP)/.test(text)) return "HTTP";
  // A handshake or alert record, then the major version.
  if ((prefix[0] === 0x16 || prefix[0] === 0x15) && prefix[1] === 3) return "TLS";
}

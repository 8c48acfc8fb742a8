import { ProtocolError } from "./protocol_error.ts";

/** The error for a length prefix out of range. Most often the peer speaks something else. */
export function badPrefix(
  prefix: Uint8Array,
  length: number | bigint,
  min: number,
  max: number,
): ProtocolError {
  const foreign = foreignProtocol(prefix);
  return new ProtocolError(
    foreign
      ? `The peer seems to speak ${foreign}, which this port does not`
      : `Cannot read a frame of ${length} bytes: the size must be from ${min} to ${max}`,
  );
}

function foreignProtocol(prefix: Uint8Array): string | undefined {
  const text = String.fromCharCode(...prefix);
  if (/^(GET |HEAD|POST|PUT |PATC|DELE|OPTI|CONN|TRAC|PRI |HTTP)/.test(text)) return "HTTP";
  // A handshake or alert record, then the major version.
  if ((prefix[0] === 0x16 || prefix[0] === 0x15) && prefix[1] === 3) return "TLS";
}

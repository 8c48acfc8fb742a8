// SASL DIGEST-MD5 (RFC 2831) as the JDK speaks it, for authentication alone.
//
//   server → realm, nonce            client → username, cnonce, response            server → rspauth

import type { Bytes } from "../../protocol/byte_reader.ts";
import { concat, encodeUtf8 } from "../../protocol/byte_writer.ts";
import { AuthenticationError } from "../errors.ts";
import { md5 } from "./md5.ts";

/** What both sides must agree on. */
export interface DigestCredentials {
  readonly username: string;
  readonly password: string;
  readonly realm: string;
  readonly digestUri: string;
}

/** The values of one exchange. */
interface DigestExchange {
  readonly nonce: string;
  readonly cnonce: string;
  readonly qop: string;
}

/** The client's `response`, or with an empty `method` the server's `rspauth`. */
export function digest(
  { username, password, realm, digestUri }: DigestCredentials,
  { nonce, cnonce, qop }: DigestExchange,
  method: "AUTHENTICATE" | "",
): string {
  const inner = md5(concat([username, ":", realm, ":", password].map(latin1IfPossible)));
  const a1 = md5(concat([inner, encodeUtf8(`:${nonce}:${cnonce}`)])).toHex();
  const a2 = hexMd5(`${method}:${digestUri}${qop === "auth" ? "" : `:${"0".repeat(32)}`}`);
  return hexMd5(`${a1}:${nonce}:00000001:${cnonce}:${qop}:${a2}`);
}

/** Answers a challenge. `verify` then checks that the server knew the secret too. */
export function answerChallenge(
  credentials: DigestCredentials,
  challenge: Uint8Array,
  cnonce: string = randomNonce(),
): { response: Bytes; verify(proof: Uint8Array): void } {
  const offer = parse(challenge);
  const nonce = offer.get("nonce");
  if (!nonce) throw new AuthenticationError("The peer's SASL challenge has no nonce");
  const qops = (offer.get("qop") ?? "auth").split(",");
  if (!qops.some((qop) => qop.trim() === "auth")) throw saslEncryption();
  const exchange = { nonce, cnonce, qop: "auth" };
  const { username, realm, digestUri } = credentials;
  return {
    response: encodeUtf8(
      `charset=utf-8,username=${quote(username)},realm=${quote(realm)},nonce=${quote(nonce)},` +
        `nc=00000001,cnonce=${quote(cnonce)},digest-uri=${quote(digestUri)},maxbuf=65536,` +
        `response=${digest(credentials, exchange, "AUTHENTICATE")},qop=auth`,
    ),
    verify(proof) {
      if (equalProofs(parse(proof).get("rspauth"), digest(credentials, exchange, ""))) return;
      throw new AuthenticationError("The peer could not prove that it knows the secret");
    },
  };
}

/** Makes a challenge. `check` takes the client's response, and gives the server's proof. */
export function makeChallenge(
  credentials: DigestCredentials,
  nonce: string = randomNonce(),
): { challenge: Bytes; check(response: Uint8Array): Bytes } {
  const { realm } = credentials;
  return {
    challenge: encodeUtf8(
      `realm=${quote(realm)},nonce=${quote(nonce)},charset=utf-8,algorithm=md5-sess`,
    ),
    check(response) {
      const answer = parse(response);
      const exchange = {
        nonce,
        cnonce: answer.get("cnonce") ?? "",
        qop: answer.get("qop") ?? "auth",
      };
      if (exchange.qop !== "auth") throw saslEncryption();
      // The digest covers our own copy of every other field, so none needs a check of its own.
      if (!equalProofs(answer.get("response"), digest(credentials, exchange, "AUTHENTICATE"))) {
        throw new AuthenticationError("Mismatched response: the peer has another secret");
      }
      return encodeUtf8(`rspauth=${digest(credentials, exchange, "")}`);
    },
  };
}

function parse(message: Uint8Array): Map<string, string> {
  const text = new TextDecoder().decode(message);
  const directives = text.matchAll(/[\s,]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*))/gsy);
  return new Map([...directives].map(([, name, quoted, bare]) => [
    name.toLowerCase(),
    quoted?.replace(/\\(.)/gs, "$1") ?? bare,
  ]));
}

function quote(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/** The RFC hashes a name or a password as ISO 8859-1 when all of it fits. */
function latin1IfPossible(text: string): Uint8Array {
  const units = Array.from(text, (character) => character.charCodeAt(0));
  return units.every((unit) => unit <= 0xff) ? Uint8Array.from(units) : encodeUtf8(text);
}

function hexMd5(text: string): string {
  return md5(encodeUtf8(text)).toHex();
}

/** Takes the same time wherever the first difference lies. */
function equalProofs(given: string | undefined, expected: string): boolean {
  let difference = (given?.length ?? 0) ^ expected.length;
  for (let i = 0; i < expected.length; i++) {
    difference |= (given?.charCodeAt(i) ?? 0) ^ expected.charCodeAt(i);
  }
  return difference === 0;
}

function randomNonce(): string {
  return crypto.getRandomValues(new Uint8Array(30)).toBase64();
}

function saslEncryption(): AuthenticationError {
  return new AuthenticationError(
    "The peer insists on SASL's own protection (auth-int or auth-conf), which Flintwire lacks",
  );
}

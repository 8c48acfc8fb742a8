import { assert, assertEquals } from "@std/assert";
import { concat } from "../../../protocol/byte_writer.ts";
import * as Auth from "../../../protocol/spark/auth_messages.ts";
import { hkdfMaterial, unseal } from "../../../transport/auth/auth_engine.ts";
import { answerChallenge, makeChallenge } from "../../../transport/auth/digest_md5.ts";
import { GcmDecryptor, GcmEncryptor } from "../../../transport/auth/gcm.ts";
import { saslCredentials } from "../../../transport/auth/spark_auth.ts";
import { bytes, pattern, text } from "../../helpers.ts";
import aes from "../../vectors/spark-auth-engine.json" with { type: "json" };
import sasl from "../../vectors/spark-sasl.json" with { type: "json" };
import { chunked, LARGE_BYTES } from "./mutate.ts";
import { bytesIn, hex, PROTOCOL_ERROR, stringsIn, type Target } from "./target.ts";

const AUTHENTICATION_ERROR = /^AuthenticationError: /;

const [EXCHANGE] = sasl.exchanges;
const CREDENTIALS = saslCredentials(EXCHANGE.secret);
const [, NONCE] = /nonce="(.*?)"/.exec(EXCHANGE.challenge)!;
const [, CNONCE] = /cnonce="(.*?)"/.exec(EXCHANGE.response)!;
const CLIENT = answerChallenge(CREDENTIALS, bytes(EXCHANGE.challenge), CNONCE);

const [HANDSHAKE] = aes.handshakes;
const SEALED_HEX = HANDSHAKE.challengeHex.slice(2 * (5 + HANDSHAKE.appId.length));

const KEY = { material: await hkdfMaterial(pattern(16)), bytes: 16 };
const seal = (plain: string) => new GcmEncryptor(KEY, pattern).update(bytes(plain));
const [SHORT, EMPTY, TWO_SEGMENTS] = await Promise.all(["<a>", "", "b".repeat(32_755)].map(seal));

function decodeAuth(input: Uint8Array) {
  return input[0] === Auth.SASL_TAG ? Auth.decodeSaslMessage(input) : Auth.decodeAesMessage(input);
}

export const AUTH_TARGETS: Record<string, Target> = {
  "auth messages": {
    count: 40_000,
    seeds: [...bytesIn(sasl, /^request.Hex$/), ...bytesIn(aes, /^(challenge|response)Hex$/)],
    refusal: PROTOCOL_ERROR,
    parse: decodeAuth,
    check({ appId, ...parts }) {
      const tag = parts.token ? Auth.SASL_TAG : Auth.AES_TAG;
      const again = Auth.encodeAuthMessage(tag, appId, ...Object.values<Uint8Array>(parts));
      assertEquals<unknown>(decodeAuth(again), { appId, ...parts });
    },
  },
  "SASL challenges": {
    count: 15_000,
    seeds: stringsIn(sasl, /^challenge$/).map(bytes),
    extremes: [bytes(`nonce=a,qop="${" ".repeat(LARGE_BYTES)}auth"`)],
    refusal: AUTHENTICATION_ERROR,
    parse: (input) => answerChallenge(CREDENTIALS, input, CNONCE),
    check({ response, verify }) {
      const nonce = /,nonce="((?:[^"\\]|\\.)*)"/s.exec(text(response))![1].replace(/\\(.)/gs, "$1");
      verify(makeChallenge(CREDENTIALS, nonce).check(response));
    },
  },
  "SASL responses": {
    count: 15_000,
    seeds: stringsIn(sasl, /^response$/).map(bytes).concat(CLIENT.response, CLIENT.response),
    refusal: AUTHENTICATION_ERROR,
    parse: (input) => makeChallenge(CREDENTIALS, NONCE).check(input),
    check: (proof) => assertEquals(text(proof), EXCHANGE.final),
  },
  "SASL proofs": {
    count: 10_000,
    seeds: [EXCHANGE.final, `a="b", ${EXCHANGE.final},maxbuf=65536`].map(bytes),
    refusal: AUTHENTICATION_ERROR,
    parse: CLIENT.verify,
    check: (_, input) => assert(text(input).includes(EXCHANGE.final.slice("rspauth=".length))),
  },
  "AES handshakes": {
    count: 2_500,
    // The id in the message is not the one that is checked, so edits to it get through.
    seeds: [concat([Auth.encodeAuthMessage(Auth.AES_TAG, "a".repeat(60)), hex(SEALED_HEX)])],
    refusal: /^(Authentication|Protocol)Error: /,
    parse: (input) => unseal(HANDSHAKE.appId, HANDSHAKE.secret, input, new Uint8Array(0)),
    check: (_, input) => assert(input.toHex().includes(SEALED_HEX)),
  },
  "AES-GCM records": {
    count: 5_000,
    seeds: [SHORT, concat([SHORT, EMPTY, SHORT]), concat([SHORT, TWO_SEGMENTS, SHORT])],
    refusal: PROTOCOL_ERROR,
    // Hardly any edit leaves all the records whole, so it is enough that one has been opened.
    async parse(input, random) {
      const decryptor = new GcmDecryptor(KEY);
      let plain = "";
      try {
        for (const chunk of chunked(input, random)) plain += text(await decryptor.update(chunk));
        decryptor.end();
      } catch (error) {
        if (plain === "" || !PROTOCOL_ERROR.test(`${error}`)) throw error;
      }
      return plain;
    },
    check: (plain) => assertEquals(plain.replace(/<a>|b{32752}(bbb)?/g, ""), ""),
  },
};

import { assertEquals, assertRejects } from "@std/assert";
import { decodeHex, encodeHex } from "@std/encoding";
import { ProtocolError } from "../../mod.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { encodeAuthMessage, SASL_TAG } from "../../protocol/spark/auth_messages.ts";
import { agree, hkdfMaterial, seal, unseal } from "../../transport/auth/auth_engine.ts";
import { CtrStage } from "../../transport/auth/ctr.ts";
import { answerChallenge, makeChallenge } from "../../transport/auth/digest_md5.ts";
import { GcmDecryptor, GcmEncryptor } from "../../transport/auth/gcm.ts";
import { saslCredentials } from "../../transport/auth/spark_auth.ts";
import { bytes, pattern, seeded, test, text } from "../helpers.ts";
import aes from "../vectors/spark-auth-engine.json" with { type: "json" };
import sasl from "../vectors/spark-sasl.json" with { type: "json" };

const NOTHING = new Uint8Array(0);
const ctrKey = (key: Uint8Array<ArrayBuffer>) =>
  crypto.subtle.importKey("raw", key, "AES-CTR", false, ["encrypt"]);
const gcmKey = async (key: Uint8Array<ArrayBuffer>) => ({
  material: await hkdfMaterial(key),
  bytes: key.length,
});

async function ephemeral(handshake: Record<string, unknown>, side: string) {
  const hex = (name: string) => decodeHex(handshake[`${side}${name}Hex`] as string);
  const pkcs8 = concat([decodeHex("302e020100300506032b656e04220420"), hex("PrivateKey")]);
  const privateKey = await crypto.subtle.importKey("pkcs8", pkcs8, "X25519", false, ["deriveBits"]);
  return { privateKey, publicKey: hex("PublicKey"), salt: hex("Salt"), nonce: hex("Nonce") };
}

test("SASL says what Spark says, with its line breaks in long secrets", () => {
  for (const { input, encoded } of sasl.base64) {
    assertEquals(saslCredentials(input).password, encoded);
  }
  const plain = sasl.exchanges.filter(({ response }) => response.endsWith("qop=auth"));
  assertEquals(plain.length, 2);
  for (const { appId, secret, challenge, response, final, request1Hex, request2Hex } of plain) {
    const [nonce, cnonce] = [
      /nonce="(.*?)"/.exec(challenge)![1],
      /cnonce="(.*?)"/.exec(response)![1],
    ];
    const client = answerChallenge(saslCredentials(secret), bytes(challenge), cnonce);
    const requests = [NOTHING, client.response].map((token) =>
      encodeAuthMessage(SASL_TAG, appId, token)
    );
    assertEquals(requests.map(encodeHex), [request1Hex, request2Hex]);
    assertEquals(text(makeChallenge(saslCredentials(secret), nonce).check(bytes(response))), final);
  }
});

test("the AES handshake gives Spark's messages and keys, in both versions", async () => {
  for (const vector of aes.handshakes) {
    const { appId, secret } = vector;
    const [client, server] = [await ephemeral(vector, "client"), await ephemeral(vector, "server")];
    const challenge = await seal(appId, secret, client, NOTHING);
    const response = await seal(appId, secret, server, challenge);
    assertEquals([challenge, response].map(encodeHex), [vector.challengeHex, vector.responseHex]);
    for (
      const [own, message, prior] of [[server, challenge, NOTHING], [
        client,
        response,
        challenge,
      ]] as const
    ) {
      const peer = await unseal(appId, secret, message, prior);
      const keys = await agree(own, peer, concat([challenge, response]), vector.authEngineVersion);
      assertEquals(encodeHex(keys.key), vector.transportKeyHex);
      if (vector.cipher.includes("GCM")) continue; // It has no use for the IVs.
      assertEquals<unknown>([keys.clientIv, keys.serverIv].map(encodeHex), [
        vector.clientToServerIvHex,
        vector.serverToClientIvHex,
      ]);
    }
  }
});

test("CTR gives Spark's bytes, and one keystream however it is cut", async () => {
  for (const vector of aes.handshakes.filter(({ cipher }) => cipher.includes("CTR"))) {
    const key = await ctrKey(decodeHex(vector.transportKeyHex));
    const [client, server] = [vector.clientToServerIvHex, vector.serverToClientIvHex]
      .map((iv) => new CtrStage(key, decodeHex(iv!)));
    for (const { from, plainHex, wireHex } of vector.traffic) {
      assertEquals(
        encodeHex(await (from === "client" ? client : server).update(decodeHex(plainHex))),
        wireHex,
      );
    }
  }
  // The counter carries through all its 16 bytes, and wraps.
  const [key, counter, plain] = [
    await ctrKey(pattern(32)),
    decodeHex("ff".repeat(15) + "f0"),
    pattern(900_000),
  ];
  const [stage, random, pieces] = [new CtrStage(key, counter), seeded(5), [] as Uint8Array[]];
  for (let at = 0; at < plain.length;) {
    pieces.push(await stage.update(plain.subarray(at, at += random(40_000))));
  }
  const whole = await crypto.subtle.encrypt({ name: "AES-CTR", counter, length: 128 }, key, plain);
  assertEquals(concat(pieces), new Uint8Array(whole));
});

test("GCM gives Spark's records, and reads them", async () => {
  for (const vector of aes.handshakes.filter(({ cipher }) => cipher.includes("GCM"))) {
    const key = await gcmKey(decodeHex(vector.transportKeyHex));
    const encrypt = (plain: Uint8Array, like: string) =>
      new GcmEncryptor(key, (length) => decodeHex(like).slice(9, 9 + length)).update(plain);
    for (const { plainHex, wireHex } of vector.traffic) {
      assertEquals(encodeHex(await encrypt(decodeHex(plainHex), wireHex)), wireHex);
      assertEquals(encodeHex(await new GcmDecryptor(key).update(decodeHex(wireHex))), plainHex);
    }
    for (const { plainLength, wirePrefixHex, wireSha256Hex } of vector.long!) {
      const record = await encrypt(
        Uint8Array.from({ length: plainLength }, (_, i) => i % 251),
        wirePrefixHex,
      );
      assertEquals(
        encodeHex(new Uint8Array(await crypto.subtle.digest("SHA-256", record))),
        wireSha256Hex,
      );
    }
  }
});

test("GCM carries every size around a segment's, in one read or a byte at a time", async () => {
  const key = await gcmKey(pattern(16));
  const plains = Array.from({ length: 101 }, (_, i) => pattern(32_700 + i, i));
  const records = await Promise.all(plains.map((plain) => new GcmEncryptor(key).update(plain)));
  for (const record of records) {
    assertEquals(new DataView(record.buffer).getBigInt64(0), BigInt(record.length));
  }
  assertEquals(await new GcmDecryptor(key).update(concat(records)), concat(plains));

  const [decryptor, pieces] = [new GcmDecryptor(key), [] as Uint8Array[]];
  for (const byte of concat(records.slice(52, 54))) {
    pieces.push(await decryptor.update(Uint8Array.of(byte)));
  }
  decryptor.end();
  assertEquals(concat(pieces), concat(plains.slice(52, 54)));
});

test("GCM gives nothing of a record with any one byte flipped or dropped", async () => {
  const key = await gcmKey(pattern(16));
  const record = await new GcmEncryptor(key).update(bytes("attack at dawn"));
  for (let at = 0; at < record.length; at++) {
    for (
      const damaged of [
        record.with(at, record[at] ^ 1),
        concat([record.subarray(0, at), record.subarray(at + 1)]),
      ]
    ) {
      const decryptor = new GcmDecryptor(key);
      await assertRejects(async () => {
        assertEquals((await decryptor.update(damaged)).length, 0);
        decryptor.end();
      }, ProtocolError);
    }
  }
});

test("GCM never repeats a nonce under one salt", async () => {
  const key = await gcmKey(pattern(16));
  const [encryptor, decryptor] = [
    new GcmEncryptor(key, (n) => new Uint8Array(n).fill(0xff)),
    new GcmDecryptor(key),
  ];
  const heads = new Set<string>();
  for (let i = 0; i < 300; i++) {
    const record = await encryptor.update(bytes("same"));
    assertEquals(text(await decryptor.update(record)), "same");
    heads.add(encodeHex(record.subarray(0, 32)));
  }
  assertEquals(heads.size, 300);
});

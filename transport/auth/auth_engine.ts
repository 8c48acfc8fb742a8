// Spark's AuthEngine: each side sends a fresh X25519 public key, sealed under the shared secret.

import type { Bytes } from "../../protocol/byte_reader.ts";
import { concat, encodeUtf8 } from "../../protocol/byte_writer.ts";
import {
  AES_TAG,
  decodeAesMessage,
  encodeAuthMessage,
} from "../../protocol/spark/auth_messages.ts";
import { AuthenticationError } from "../errors.ts";

/** One side's fresh values. */
interface Ephemeral {
  readonly privateKey: CryptoKey;
  readonly publicKey: Bytes;
  readonly salt: Bytes;
  readonly nonce: Bytes;
}

/** What a handshake agrees on. */
export interface SessionKeys {
  readonly key: Bytes;
  readonly clientIv: Bytes;
  readonly serverIv: Bytes;
}

const NONCE_BYTES = 12;
const X25519 = "X25519";

export async function newEphemeral(): Promise<Ephemeral> {
  const pair = await crypto.subtle.generateKey(X25519, false, ["deriveBits"]) as CryptoKeyPair;
  const publicKey = new Uint8Array(await crypto.subtle.exportKey("raw", pair.publicKey));
  return { privateKey: pair.privateKey, publicKey, salt: random(16), nonce: random(NONCE_BYTES) };
}

/** Our message. `prior` is empty for the client, and the client's whole message for the server. */
export async function seal(
  appId: string,
  secret: string,
  own: Ephemeral,
  prior: Bytes,
): Promise<Bytes> {
  const { key, additionalData } = await wrappingKey(appId, secret, own.salt, prior);
  const params = { name: "AES-GCM", iv: own.nonce, additionalData };
  const sealed = new Uint8Array(await crypto.subtle.encrypt(params, key, own.publicKey));
  return encodeAuthMessage(AES_TAG, appId, own.salt, concat([own.nonce, sealed]));
}

/** The peer's public key. Only a holder of the secret can have sealed it, for this `appId`. */
export async function unseal(
  appId: string,
  secret: string,
  message: Bytes,
  prior: Bytes,
): Promise<CryptoKey> {
  const { salt, sealed } = decodeAesMessage(message);
  const { key, additionalData } = await wrappingKey(appId, secret, salt, prior);
  try {
    const params = { name: "AES-GCM", iv: sealed.subarray(0, NONCE_BYTES), additionalData };
    const raw = await crypto.subtle.decrypt(params, key, sealed.subarray(NONCE_BYTES));
    return await crypto.subtle.importKey("raw", raw, X25519, false, []);
  } catch (cause) {
    throw new AuthenticationError("Authentication failed: the peer has another secret", { cause });
  }
}

/** Version 1 uses the X25519 result itself as the key, and version 2 derives one from it. */
export async function agree(
  own: Ephemeral,
  peer: CryptoKey,
  transcript: Bytes,
  version: number,
): Promise<SessionKeys> {
  const params = { name: X25519, public: peer };
  const shared = new Uint8Array(await crypto.subtle.deriveBits(params, own.privateKey, 256));
  const material = await hkdfMaterial(shared);
  const derive = async (info: string) =>
    new Uint8Array(
      await crypto.subtle.deriveBits(hkdf(transcript, encodeUtf8(info)), material, 128),
    );
  const [derived, clientIv, serverIv] = await Promise.all(
    ["derivedKey", "outputIv", "inputIv"].map(derive),
  );
  return { key: version === 1 ? shared : derived, clientIv, serverIv };
}

async function wrappingKey(appId: string, secret: string, salt: Bytes, prior: Bytes) {
  const additionalData = concat([encodeUtf8(appId), salt, prior]);
  const key = await deriveGcmKey(await hkdfMaterial(encodeUtf8(secret)), salt, additionalData, 16);
  return { key, additionalData };
}

export function hkdfMaterial(bytes: Bytes): Promise<CryptoKey> {
  return crypto.subtle.importKey("raw", bytes, "HKDF", false, ["deriveBits", "deriveKey"]);
}

export function deriveGcmKey(
  material: CryptoKey,
  salt: Bytes,
  info: Bytes,
  keyBytes: number,
): Promise<CryptoKey> {
  const kind = { name: "AES-GCM", length: keyBytes * 8 };
  return crypto.subtle.deriveKey(hkdf(salt, info), material, kind, false, ["encrypt", "decrypt"]);
}

function hkdf(salt: Bytes, info: Bytes): HkdfParams {
  return { name: "HKDF", hash: "SHA-256", salt, info };
}

export function random(length: number): Bytes {
  return crypto.getRandomValues(new Uint8Array(length));
}

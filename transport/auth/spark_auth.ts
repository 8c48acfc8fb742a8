// What spark.authenticate puts at the start of a connection: two RPCs of SASL, or one of the AES
// handshake, after which every byte is encrypted. The first byte of the body tells them apart.

import { AES_KEY, type SecurityConf } from "../../conf/security_conf.ts";
import type { Bytes } from "../../protocol/byte_reader.ts";
import { concat, encodeUtf8 } from "../../protocol/byte_writer.ts";
import {
  AES_TAG,
  decodeAesMessage,
  decodeSaslMessage,
} from "../../protocol/spark/auth_messages.ts";
import { encodeAuthMessage, SASL_TAG } from "../../protocol/spark/auth_messages.ts";
import type { Message } from "../../protocol/spark/messages.ts";
import type { Carrier } from "../carriers/carrier.ts";
import { AuthenticationError, messageOf, RpcError } from "../errors.ts";
import { failureFor } from "../failures.ts";
import type { Bootstrap, Bootstrapped, Handshake } from "../handshake.ts";
import {
  agree,
  hkdfMaterial,
  newEphemeral,
  seal,
  type SessionKeys,
  unseal,
} from "./auth_engine.ts";
import { withCipher } from "./cipher.ts";
import { CtrStage } from "./ctr.ts";
import { answerChallenge, type DigestCredentials, makeChallenge } from "./digest_md5.ts";
import { GcmDecryptor, GcmEncryptor } from "./gcm.ts";

/** The application id of Spark's RPC environments, and the user name of every SASL exchange. */
export const SPARK_USER = "sparkSaslUser";

const NOTHING = /* @__PURE__ */ new Uint8Array(0);
const CHECK_SECRET = "check spark.authenticate.secret";
const CHECK_MODE = "check spark.authenticate and spark.network.crypto.enabled on both sides";
const CHECK_TOKEN = "a server that takes a token takes no secret as well";
const CHECK_CIPHER = "check spark.network.crypto.cipher and .authEngineVersion on both sides";

export function saslCredentials(secret: string): DigestCredentials {
  // Netty's base64 breaks its lines, which shows in secrets of over 57 bytes.
  const encode = (text: string) => encodeUtf8(text).toBase64().replace(/.{76}(?!$)/g, "$&\n");
  return {
    username: encode(SPARK_USER),
    password: encode(secret),
    realm: "default",
    digestUri: "null/default",
  };
}

export function clientAuthentication(
  security: SecurityConf,
  appId: string,
  hasToken = false,
): Bootstrap {
  return async (handshake) => {
    const secret = await security.secretFor(appId);
    if (secret === undefined) throw new AuthenticationError(`There is no secret for ${appId}`);
    try {
      if (security.conf.encryptionEnabled) {
        const carrier = await aesClient(handshake, security, appId, secret).catch((error) => {
          if (!(error instanceof RpcError && security.allowsSasl) || isAboutSecret(error)) {
            throw error;
          }
        });
        if (carrier) return { carrier, hint: CHECK_CIPHER };
      }
      return await saslClient(handshake, appId, secret);
    } catch (cause) {
      if (!(cause instanceof RpcError || cause instanceof AuthenticationError)) throw cause;
      const [reason] = cause.message.split(/\r?\n/);
      const advice = /; check spark\./.test(reason)
        ? ""
        : `; ${isAboutSecret(cause) ? CHECK_SECRET : hasToken ? CHECK_TOKEN : CHECK_MODE}`;
      throw new AuthenticationError(`Cannot authenticate: ${reason}${advice}`, { cause });
    }
  };
}

export function serverAuthentication(security: SecurityConf): Bootstrap {
  return async (handshake) => {
    let request = await handshake.receive();
    const next = async () => bodyOf(request = await handshake.receive(), SASL_TAG);
    try {
      const tag = request.type === "RpcRequest" ? request.body[0] : undefined;
      const reply = (body: Uint8Array) =>
        handshake.send({
          type: "RpcResponse",
          requestId: (request as Message<"RpcRequest">).requestId,
          body,
        });
      if (tag === AES_TAG && security.conf.encryptionEnabled) {
        return await aesServer(handshake, security, bodyOf(request, AES_TAG), reply);
      }
      if (tag === AES_TAG) {
        // A client that may fall back goes on with SASL.
        await handshake.send(failureFor(request, `This peer has no AES; ${CHECK_MODE}`)!);
        await next();
      } else if (tag === SASL_TAG && !security.allowsSasl) {
        throw new AuthenticationError(`Encryption is required; check ${AES_KEY}`);
      }
      const { appId } = decodeSaslMessage(bodyOf(request, SASL_TAG));
      const { challenge, check } = makeChallenge(
        saslCredentials(await secretOrDecoy(security, appId)),
      );
      await reply(challenge);
      await reply(check(decodeSaslMessage(await next()).token));
      return { carrier: handshake.finish(), identity: appId };
    } catch (error) {
      if (!(error instanceof AuthenticationError)) throw error;
      const message = isAboutSecret(error) ? `${error.message}; ${CHECK_SECRET}` : error.message;
      await handshake.refuse(failureFor(request, message));
      throw new AuthenticationError(message, { cause: error });
    }
  };
}

async function saslClient(
  handshake: Handshake,
  appId: string,
  secret: string,
): Promise<Bootstrapped> {
  const challenge = await call(handshake, 1n, encodeAuthMessage(SASL_TAG, appId, NOTHING));
  const { response, verify } = answerChallenge(saslCredentials(secret), challenge);
  verify(await call(handshake, 2n, encodeAuthMessage(SASL_TAG, appId, response)));
  return { carrier: handshake.finish() };
}

async function aesClient(
  handshake: Handshake,
  security: SecurityConf,
  appId: string,
  secret: string,
): Promise<Carrier> {
  const own = await newEphemeral();
  const challenge = await seal(appId, secret, own, NOTHING);
  const response = await call(handshake, 0n, challenge);
  if (response[0] !== AES_TAG || response.toHex() === challenge.toHex()) {
    throw new AuthenticationError("The peer does not answer the AES handshake");
  }
  const peer = await unseal(appId, secret, response, challenge);
  const keys = await agree(
    own,
    peer,
    concat([challenge, response]),
    security.conf.authEngineVersion,
  );
  return encrypted(handshake, security, keys, [keys.clientIv, keys.serverIv]);
}

async function aesServer(
  handshake: Handshake,
  security: SecurityConf,
  challenge: Bytes,
  reply: (body: Uint8Array) => Promise<void>,
): Promise<Bootstrapped> {
  const { appId } = decodeAesMessage(challenge);
  const secret = await secretOrDecoy(security, appId);
  const peer = await unseal(appId, secret, challenge, NOTHING);
  const own = await newEphemeral();
  const response = await seal(appId, secret, own, challenge);
  await reply(response);
  const keys = await agree(
    own,
    peer,
    concat([challenge, response]),
    security.conf.authEngineVersion,
  );
  const carrier = await encrypted(handshake, security, keys, [keys.serverIv, keys.clientIv]);
  return { carrier, identity: appId, hint: CHECK_CIPHER };
}

async function encrypted(
  handshake: Handshake,
  { conf }: SecurityConf,
  { key }: SessionKeys,
  ivs: Bytes[],
): Promise<Carrier> {
  if (conf.cipherTransformation === "AES/GCM/NoPadding") {
    const gcmKey = { material: await hkdfMaterial(key), bytes: key.length };
    const carrier = withCipher(
      handshake.finish(),
      new GcmEncryptor(gcmKey),
      new GcmDecryptor(gcmKey),
    );
    return { ...carrier, hasSlowWrites: true };
  }
  const ctrKey = await crypto.subtle.importKey("raw", key, "AES-CTR", false, ["encrypt"]);
  return withCipher(handshake.finish(), new CtrStage(ctrKey, ivs[0]), new CtrStage(ctrKey, ivs[1]));
}

async function call(handshake: Handshake, requestId: bigint, body: Uint8Array): Promise<Bytes> {
  await handshake.send({ type: "RpcRequest", requestId, body });
  const answer = await handshake.receive();
  if (answer.type === "RpcFailure") throw new RpcError(answer.error);
  if (answer.type === "RpcResponse") return answer.body;
  throw new AuthenticationError(`The peer has sent a ${answer.type} in the handshake`);
}

function bodyOf(request: Message, tag: number): Bytes {
  if (request.type === "RpcRequest" && request.body[0] === tag) return request.body;
  throw new AuthenticationError(`Authentication is required; ${CHECK_MODE}`);
}

/** An unknown application fails as a wrong secret does, so that nobody learns which exist. */
async function secretOrDecoy(security: SecurityConf, appId: string): Promise<string> {
  return await security.secretFor(appId) ?? crypto.randomUUID();
}

/** By our words or by Spark's. */
function isAboutSecret(error: unknown): boolean {
  return /Mismatched response|Authentication failed|knows the secret/.test(messageOf(error));
}

// Four SaslMessage frames, with no headers. Whoever dials is the SASL client.
//
//   → client id        ← challenge        → response        ← rspauth

import type { JobConf } from "../conf/job_conf.ts";
import {
  AES_KEY,
  cannotHonour,
  type Secret,
  SecurityConf,
  TLS_KEY,
} from "../conf/security_conf.ts";
import { TransportConf } from "../conf/transport_conf.ts";
import { ByteWriter } from "../protocol/byte_writer.ts";
import type { Kryo, KryoObject } from "../protocol/job/kryo.ts";
import { jobFrames, readJobFrame, writeJobFrame } from "../protocol/job/streams.ts";
import { ProtocolError } from "../protocol/protocol_error.ts";
import {
  answerChallenge,
  type DigestCredentials,
  makeChallenge,
} from "../transport/auth/digest_md5.ts";
import type { Address } from "../transport/carriers/address.ts";
import type { Carrier } from "../transport/carriers/carrier.ts";
import { dial, type DialOptions } from "../transport/carriers/dial.ts";
import { AuthenticationError, ConnectionError } from "../transport/errors.ts";
import {
  type Bootstrap,
  type Handshake,
  MAX_HANDSHAKE_FRAME_BYTES,
} from "../transport/handshake.ts";
import { type Admission, runBootstraps } from "../transport/handshake.ts";
import { type Awaitable, within } from "../transport/waiting.ts";
import { JobRpc, type JobRpcOptions } from "./job_rpc.ts";

/** Who dials, and what proves it. */
export interface JobCredentials {
  /** Sent in the clear, so that the peer can look up the secret. */
  readonly clientId: string;
  /** Proved by DIGEST-MD5, and never sent. */
  readonly secret: string;
}

/** The secret of a client id, or `undefined` for a stranger. */
export type SecretLookup = (clientId: string) => Awaitable<string | undefined>;

/**
 * What our own clients add, to dial under TLS.
 * @ignore
 */
interface Protection {
  security?: SecurityConf;
}

/** Dials a peer and authenticates. */
export function dialJobPeer(
  address: Address,
  credentials: JobCredentials,
  options: JobRpcOptions & DialOptions & Protection,
): Promise<JobRpc> {
  return within("Connecting", options, async (signal) => {
    const { token, security, conf } = options;
    const carrier = await dial(
      address,
      { signal, token, timeoutMs: conf.connectTimeoutMs },
      security,
    );
    return authenticate(carrier, asClient(options.kryo, credentials), { ...options, signal });
  });
}

/** Authenticates a peer that has dialled us. Its identity is the client id, unless one is given. */
export function acceptJobPeer(
  carrier: Carrier,
  secretOf: SecretLookup,
  options: JobRpcOptions & Admission,
): Promise<JobRpc> {
  return authenticate(carrier, asServer(options.kryo, secretOf), options);
}

/** The protection of a driver that runs on its own. The protocol has no cipher of its own. */
export function jobSecurity(
  conf: JobConf,
  secret: Secret | undefined,
  isWss = false,
): SecurityConf {
  const security = new SecurityConf(new TransportConf("rpc", conf), secret);
  if (!security.isEncrypted || security.tls || isWss) return security;
  throw cannotHonour(
    AES_KEY,
    `jobs have no AES handshake; use ${TLS_KEY}, or dial a wss:// address`,
  );
}

async function authenticate(
  carrier: Carrier,
  bootstrap: Bootstrap,
  options: JobRpcOptions & Admission,
): Promise<JobRpc> {
  const { signal, conf } = options;
  const key = `${conf.prefix}server.connect.timeout`;
  const ready = await runBootstraps(carrier, [bootstrap], options, conf.serverConnectTimeoutMs, key)
    .catch((error) => {
      const isLate = !signal?.aborted && error?.name === "TimeoutError";
      throw isLate ? new ConnectionError(error.message, { cause: error }) : error;
    });
  const rpc = new JobRpc(ready, options);
  if (signal?.aborted) rpc.destroy(); // Nobody is left to take it.
  return rpc;
}

function asClient(kryo: Kryo, { clientId, secret }: JobCredentials): Bootstrap {
  return async (handshake) => {
    await send(handshake, kryo, new Uint8Array(0), clientId);
    const challenge = await receive(handshake, kryo).catch(refusedAt("client id, or is no driver"));
    const { response, verify } = answerChallenge(
      credentialsOf(clientId, secret),
      challenge.payload,
    );
    await send(handshake, kryo, response);
    verify(
      (await receive(handshake, kryo).catch(refusedAt("secret; check spark.authenticate.secret")))
        .payload,
    );
    return { carrier: handshake.finish() };
  };
}

function asServer(kryo: Kryo, secretOf: SecretLookup): Bootstrap {
  return async (handshake) => {
    const { clientId } = await receive(handshake, kryo);
    const secret = clientId === null ? undefined : await secretOf(clientId);
    if (secret === undefined) throw new AuthenticationError("The peer's client id is unknown");
    const { challenge, check } = makeChallenge(credentialsOf(clientId!, secret));
    await send(handshake, kryo, challenge);
    await send(handshake, kryo, check((await receive(handshake, kryo)).payload));
    return { carrier: handshake.finish(), identity: clientId };
  };
}

/** The protocol's only way to refuse is to hang up. */
function refusedAt(what: string): (cause: unknown) => never {
  return (cause) => {
    if (!(cause instanceof ConnectionError)) throw cause;
    throw new AuthenticationError(`The peer hung up: it does not accept our ${what}`, { cause });
  };
}

function credentialsOf(username: string, password: string): DigestCredentials {
  return { username, password, realm: "rsc", digestUri: "rsc/rsc" };
}

function send(to: Handshake, kryo: Kryo, payload: Uint8Array, clientId?: string): Promise<void> {
  const writer = new ByteWriter();
  writeJobFrame(writer, kryo, { $: "SaslMessage", clientId, payload });
  return to.write(writer.takeChunk());
}

async function receive(
  from: Handshake,
  kryo: Kryo,
): Promise<{ clientId: string | null; payload: Uint8Array }> {
  const frame = await from.readFrame(jobFrames(MAX_HANDSHAKE_FRAME_BYTES));
  const message = readJobFrame(frame, kryo) as KryoObject | null;
  if (message?.$ !== "SaslMessage") throw new ProtocolError("Expected a SaslMessage");
  return {
    clientId: message.clientId as string | null,
    payload: message.payload as Uint8Array ?? new Uint8Array(0),
  };
}

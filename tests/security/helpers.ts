import { type Carrier, type ConfigSource, memoryPair, type RpcHandler } from "../../mod.ts";
import type { TransportContextOptions } from "../../mod.ts";
import { bytes, contextOf } from "../helpers.ts";
import { pathOf } from "../process.ts";

export const SASL = { "spark.authenticate": true, "spark.authenticate.secret": "hunter2" };
export const CTR = { ...SASL, "spark.network.crypto.enabled": true };
export const V2 = { "spark.network.crypto.authEngineVersion": 2 };
export const GCM = { ...CTR, "spark.network.crypto.cipher": "AES/GCM/NoPadding" };
export const FALLBACK = { "spark.network.crypto.saslFallback": true };
export const TLS = {
  "spark.ssl.rpc.enabled": true,
  "spark.ssl.rpc.certChain": pathOf("tests/certs/chain.pem"),
  "spark.ssl.rpc.privateKey": pathOf("tests/certs/key.pem"),
};

/** Echoes, except that it answers an empty body with the caller's identity. */
export const ECHO_OR_WHO: RpcHandler = {
  receive: (body, client) => body.length > 0 ? body : bytes(`${client.identity}`),
};

/** Passes what a carrier sends through `change`. */
export function tapped(
  { readable, writable }: Carrier,
  change: (chunk: Uint8Array) => Uint8Array[],
): Carrier {
  const tap = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, output) => change(chunk.slice()).forEach((piece) => output.enqueue(piece)),
  });
  tap.readable.pipeTo(writable).catch(() => {});
  return { readable, writable: tap.writable };
}

/** A handshake in memory. If the client's side fails, the server's has ended too. */
export async function shake(
  clientConf: ConfigSource,
  serverConf: ConfigSource,
  {
    change = (chunk: Uint8Array) => [chunk],
    handler = ECHO_OR_WHO,
    appId = "app-1",
    serverOptions = {} as TransportContextOptions,
  } = {},
) {
  const [near, far] = memoryPair();
  const context = contextOf(handler, serverConf, serverOptions);
  const accepted = context.accept(far).catch(() => undefined);
  const end = async () => (await accepted)?.destroy();
  const client = await contextOf({}, clientConf).createClient(tapped(near, change), { appId })
    .catch((error) => end().then(() => Promise.reject(error)));
  const dispose = () => (client.destroy(), end());
  return { client, errors: context.errors, [Symbol.asyncDispose]: dispose };
}

export function asArguments(conf: object): string[] {
  return Object.entries(conf).flatMap(([key, value]) => ["--conf", `${key}=${value}`]);
}

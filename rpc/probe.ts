import type { ConfigSource } from "../conf/config_provider.ts";
import { RpcConf } from "../conf/rpc_conf.ts";
import { ProtocolError } from "../protocol/protocol_error.ts";
import { BLOCK_MESSAGES, encodeBlockMessage } from "../protocol/spark/block_messages.ts";
import { SPARK_USER } from "../transport/auth/spark_auth.ts";
import { type Address, isCarrier, toTarget } from "../transport/carriers/address.ts";
import type { DialOptions } from "../transport/carriers/dial.ts";
import { RpcError } from "../transport/errors.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import { type SecurityOptions, TransportContext } from "../transport/transport_context.ts";
import { ignore, sleepUntil, within } from "../transport/waiting.ts";
import { notFound, VERIFIER } from "./dispatcher.ts";
import { SparkMessenger } from "./spark_messages.ts";

/** Options of {@linkcode probe}. */
export interface ProbeOptions extends DialOptions, SecurityOptions {
  /** An endpoint that must exist, such as `Master`. */
  endpoint?: string;
  /** Settings, under Spark's keys. */
  conf?: ConfigSource;
}

/** What has answered. */
export type ProbeResult = "endpoints" | "shuffle service" | "echo";

/** One thread of a server may be waiting for its disk, and a new connection may reach another. */
const REDIAL_MS = 250;
const MAX_REDIALS = 19;

/** Resolves if a Spark process, of any version, answers at `address`, and else rejects with why. */
export function probe(address: Address, options: ProbeOptions = {}): Promise<ProbeResult> {
  return within("The probe", options, async (stop) => {
    const { secret, appId } = options;
    const context = new TransportContext(new RpcConf(options.conf).transport, {}, {
      onError: ignore,
      secret,
      appId,
    });
    const answered = new AbortController();
    const signal = AbortSignal.any([stop, answered.signal]);
    const attempt = () => ask(context, address, { ...options, signal });
    const start = performance.now();
    const redials = Array.from(
      { length: isCarrier(address) || toTarget(address) instanceof URL ? 0 : MAX_REDIALS },
      (_, i) => sleepUntil(start + (i + 1) * REDIAL_MS, signal).then(attempt),
    );
    // Only the first connection's failure counts, since a server may take no second one.
    const first = attempt();
    return await Promise.race([first, Promise.any(redials).catch(() => first)])
      .finally(() => answered.abort());
  });
}

async function ask(
  context: TransportContext,
  address: Address,
  { endpoint, token, appId, signal }: ProbeOptions & { signal: AbortSignal },
): Promise<ProbeResult> {
  const client = await context.createClient(address, { token, signal });
  try {
    const name = endpoint ?? VERIFIER;
    if (await new SparkMessenger(client).exists(name, { signal })) return "endpoints";
    throw notFound(name);
  } catch (error) {
    const hasAnswered = error instanceof RpcError || error instanceof ProtocolError;
    const other = hasAnswered && endpoint === undefined &&
      await askShuffleService(client, appId ?? SPARK_USER, signal);
    if (other) return other;
    throw error;
  } finally {
    client.destroy();
  }
}

async function askShuffleService(
  client: TransportClient,
  appId: string,
  signal: AbortSignal,
): Promise<ProbeResult | void> {
  const question = encodeBlockMessage({ type: "GetLocalDirsForExecutors", appId, execIds: [] });
  const answer = await client.sendRpc(question, { signal }).catch(ignore);
  if (answer?.[0] === BLOCK_MESSAGES.LocalDirsForExecutors.id) return "shuffle service";
  if (`${answer}` === `${question}`) return "echo";
}

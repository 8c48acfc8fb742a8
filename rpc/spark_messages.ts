// Asks and sends as Spark's own NettyRpcEnv makes them, which is all that a JVM understands.

import { ByteReader, type Bytes } from "../protocol/byte_reader.ts";
import { type JavaObject, readJava } from "../protocol/java/read.ts";
import { JavaRecord, writeJava } from "../protocol/java/write.ts";
import { ProtocolError } from "../protocol/protocol_error.ts";
import { decodeEnvelope, encodeEnvelope } from "../protocol/spark/envelope.ts";
import { encodeWith } from "../protocol/value/encode.ts";
import { RpcError } from "../transport/errors.ts";
import type { TransportClient } from "../transport/transport_client.ts";
import type { WaitOptions } from "../transport/waiting.ts";
import { VERIFIER } from "./dispatcher.ts";

/** The methods that an ask and a send call, named as in Spark's `RpcEndpoint`. */
export const [ASK_METHOD, SEND_METHOD] = ["receiveAndReply", "receive"];

const CHECK_EXISTENCE = "org.apache.spark.rpc.netty.RpcEndpointVerifier$CheckExistence";
const RPC_FAILURE = "org.apache.spark.rpc.netty.RpcFailure";

/** That of Spark 4. The class declares none, so it varies with the build. */
const LIKELY_UID = 5378738997755484868n;

/** Speaks to the endpoints of any Spark process. */
export class SparkMessenger {
  readonly #client: TransportClient;
  #uid = LIKELY_UID;

  constructor(client: TransportClient) {
    this.#client = client;
  }

  async ask(endpoint: string, content: unknown, options: WaitOptions): Promise<unknown> {
    const reply = await this.#client.sendRpc(envelope(endpoint, content), options);
    const answer = readJava(new ByteReader().reset(reply));
    if ((answer as JavaObject)?.className !== RPC_FAILURE) return answer;
    const error = (answer as JavaObject).fields.get("e") as JavaObject | null;
    // Anything but text could take for ever to print, by referring to its parts twice over.
    const detail = error?.fields?.get("detailMessage");
    throw new RpcError(`${error?.className}: ${typeof detail === "string" ? detail : null}`);
  }

  send(endpoint: string, content: unknown, options: WaitOptions): Promise<void> {
    return this.#client.send(envelope(endpoint, content), options);
  }

  /** A JVM that refuses our serialVersionUID says which it wants, so any version can be asked. */
  async exists(name: string, options: WaitOptions): Promise<boolean> {
    const ask = () =>
      this.ask(VERIFIER, new JavaRecord(CHECK_EXISTENCE, this.#uid, "name", name), options);
    const answer = await ask().catch((error) => {
      const wanted = /local class serialVersionUID = (-?\d{1,19})/.exec(error?.message)?.[1];
      if (!(error instanceof RpcError) || wanted === undefined) throw error;
      this.#uid = BigInt(wanted);
      return ask();
    });
    if (typeof answer === "boolean") return answer;
    throw new ProtocolError(`Cannot read the answer of ${VERIFIER}: it is not a Boolean`);
  }
}

/** Reads an ask or a send. `sought` is set if it asks whether an endpoint exists. */
export function readSparkMessage(
  body: Bytes,
): { endpoint: string; content: unknown; sought?: string } {
  try {
    const { endpoint, content } = decodeEnvelope(body);
    const isCheck = endpoint === VERIFIER && (content as JavaObject)?.className === CHECK_EXISTENCE;
    const name = isCheck ? (content as JavaObject).fields.get("name") : undefined;
    return { endpoint, content, sought: typeof name === "string" ? name : undefined };
  } catch (error) {
    throw error instanceof ProtocolError ? new RpcError(error.message) : error;
  }
}

export function encodeSparkReply(answer: unknown): Bytes {
  return encodeWith((writer) => writeJava(writer, answer));
}

/** With no sender's address, a JVM answers on this connection. It ignores the receiver's. */
function envelope(endpoint: string, content: unknown): Bytes {
  return encodeEnvelope({ sender: null, receiver: null, endpoint, content });
}

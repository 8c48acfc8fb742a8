/**
 * Flintwire is Apache Spark's RPC stack on Web Streams, byte-compatible with the JVM.
 *
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { TransportConf, TransportContext } from "./mod.ts";
 *
 * const context = new TransportContext(new TransportConf("rpc"), { receive: (body) => body });
 * await using server = await context.createServer();
 * await using client = await context.createClient({ port: server.port });
 * assertEquals(await client.sendRpc(Uint8Array.of(42)), Uint8Array.of(42));
 * ```
 *
 * @module
 */

export { ConfigError, type ConfigProvider, type ConfigSource } from "./conf/config_provider.ts";
export { parseProperties } from "./conf/properties.ts";
export { loadSparkDefaults } from "./conf/spark_defaults.ts";
export { type SparkConfOptions, TransportConf } from "./conf/transport_conf.ts";
export { parseSizeBytes, parseTimeMs, type TimeUnit } from "./conf/units.ts";

export type { Bytes } from "./protocol/byte_reader.ts";
export type { Frame, FrameFormat } from "./protocol/frame_decoder.ts";
export { FrameDecoderStream } from "./protocol/frame_decoder_stream.ts";
export { ProtocolError } from "./protocol/protocol_error.ts";
export { decodeMessage, encodeMessage } from "./protocol/spark/codec.ts";
export { sparkFrames } from "./protocol/spark/frames.ts";
export { MessageDecoderStream, MessageEncoderStream } from "./protocol/spark/message_streams.ts";
export {
  type FrameStart,
  type Inbound,
  type Message,
  MESSAGES,
  type MessageType,
  type Outbound,
  type RawBytes,
} from "./protocol/spark/messages.ts";

export type { Address, HostPort } from "./transport/carriers/address.ts";
export type { Carrier } from "./transport/carriers/carrier.ts";
export type { ListenOptions } from "./transport/carriers/listener.ts";
export { memoryPair } from "./transport/carriers/memory.ts";
export { tcpCarrier } from "./transport/carriers/tcp.ts";
export { type PoolOptions, TransportClientFactory } from "./transport/client_factory.ts";
export type { ByteStream } from "./transport/connection/raw_body.ts";
export { ConnectionError, RpcError, type RpcErrorOptions } from "./transport/errors.ts";
export type { ErrorContext, ErrorListener } from "./transport/failures.ts";
export { openFile } from "./transport/files.ts";
export { type Bootstrap, type Bootstrapped, Handshake } from "./transport/handshake.ts";
export type { ByteSource, Payload } from "./transport/payload.ts";
export type { MergedBlockId, MergedBlockMeta, Reply, RpcHandler } from "./transport/rpc_handler.ts";
export { type Chunk, StreamManager } from "./transport/stream_manager.ts";
export { TransportClient } from "./transport/transport_client.ts";
export {
  type BootstrapOptions,
  TransportContext,
  type TransportContextOptions,
} from "./transport/transport_context.ts";
export { TransportServer } from "./transport/transport_server.ts";
export type { Awaitable, WaitOptions } from "./transport/waiting.ts";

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
export { JobConf, type JobKeys } from "./conf/job_conf.ts";
export { parseProperties } from "./conf/properties.ts";
export { RpcConf } from "./conf/rpc_conf.ts";
export type { Secret } from "./conf/security_conf.ts";
export { loadSparkDefaults } from "./conf/spark_defaults.ts";
export { type SparkConfOptions, TransportConf } from "./conf/transport_conf.ts";
export { parseSizeBytes, parseTimeMs, type TimeUnit } from "./conf/units.ts";

export type { Bytes } from "./protocol/byte_reader.ts";
export type { Frame, FrameFormat } from "./protocol/frame_decoder.ts";
export { FrameDecoderStream } from "./protocol/frame_decoder_stream.ts";
export { classesOf, type Dialect } from "./protocol/job/classes.ts";
export {
  type ClassTable,
  Kryo,
  type KryoClass,
  type KryoObject,
  type KryoValue,
} from "./protocol/job/kryo.ts";
export {
  type DecodedJobMessage,
  JobDecoderStream,
  JobEncoderStream,
  jobFrames,
  type JobMessage,
} from "./protocol/job/streams.ts";
export type { JavaObject } from "./protocol/java/read.ts";
export { ProtocolError } from "./protocol/protocol_error.ts";
export {
  BLOCK_MESSAGES,
  type BlockMessage,
  type BlockMessageType,
  decodeBlockMessage,
  encodeBlockMessage,
} from "./protocol/spark/block_messages.ts";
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
export { decodeValue } from "./protocol/value/decode.ts";
export { encodeValue } from "./protocol/value/encode.ts";

export type { Address, HostPort } from "./transport/carriers/address.ts";
export type { Carrier } from "./transport/carriers/carrier.ts";
export type { DialOptions } from "./transport/carriers/dial.ts";
export type { ListenOptions } from "./transport/carriers/listener.ts";
export { memoryPair } from "./transport/carriers/memory.ts";
export { messagePortCarrier } from "./transport/carriers/message_port.ts";
export { tcpCarrier } from "./transport/carriers/tcp.ts";
export type { WebSocketHandler, WebSocketOptions } from "./transport/carriers/upgrade.ts";
export { type Token, webSocketCarrier } from "./transport/carriers/websocket.ts";
export { type PoolOptions, TransportClientFactory } from "./transport/client_factory.ts";
export { reserveHeadroom } from "./transport/connection/garbage.ts";
export type { ByteStream } from "./transport/connection/raw_body.ts";
export {
  AuthenticationError,
  ConnectionError,
  RpcError,
  type RpcErrorOptions,
} from "./transport/errors.ts";
export type { ErrorContext, ErrorListener } from "./transport/failures.ts";
export { openFile } from "./transport/files.ts";
export { Gateway, type GatewayOptions } from "./transport/gateway.ts";
export { type Bootstrap, type Bootstrapped, Handshake } from "./transport/handshake.ts";
export type { ByteSource, Payload } from "./transport/payload.ts";
export type { PermissionName } from "./transport/permissions.ts";
export type { MergedBlockId, MergedBlockMeta, Reply, RpcHandler } from "./transport/rpc_handler.ts";
export { type Chunk, StreamManager } from "./transport/stream_manager.ts";
export { TransportClient } from "./transport/transport_client.ts";
export {
  type BootstrapOptions,
  type CreateClientOptions,
  type SecurityOptions,
  TransportContext,
  type TransportContextOptions,
} from "./transport/transport_context.ts";
export { TransportServer } from "./transport/transport_server.ts";
export type { Awaitable, WaitOptions } from "./transport/waiting.ts";

export { callContext } from "./rpc/call_context.ts";
export { FileServer } from "./rpc/file_server.ts";
export { probe, type ProbeOptions, type ProbeResult } from "./rpc/probe.ts";
export { ask, send, withOptions } from "./rpc/reference.ts";
export { type EndpointRefOptions, RpcClient, type RpcClientOptions } from "./rpc/rpc_client.ts";
export { RpcEnv, type RpcEnvOptions } from "./rpc/rpc_env.ts";
export type {
  AnyEndpoint,
  CallContext,
  CallOptions,
  EndpointOptions,
  InterceptedCall,
  Interceptor,
  Peer,
  Remote,
  RemoteResult,
  StandardSchema,
} from "./rpc/types.ts";

export { Counters } from "./jobs/counters.ts";
export type { DriverOptions } from "./jobs/driver/driver_options.ts";
export { RemoteDriver, type RemoteDriverOptions } from "./jobs/driver/remote_driver.ts";
export { JobError, type JobErrorOptions } from "./jobs/job_error.ts";
export { JobHandle, type JobProgress, type JobState } from "./jobs/job_handle.ts";
export {
  acceptJobPeer,
  dialJobPeer,
  type JobCredentials,
  type SecretLookup,
} from "./jobs/job_handshake.ts";
export {
  type JobCallOptions,
  type JobDispatcher,
  type JobHandler,
  JobRpc,
  type JobRpcOptions,
} from "./jobs/job_rpc.ts";
export type {
  AnyJobs,
  JobArguments,
  JobContext,
  JobInput,
  JobName,
  JobOutput,
  TakesContext,
  TaskContext,
  WorkContext,
} from "./jobs/job_types.ts";
export type { EmbeddedDriverOptions } from "./jobs/launch/embedded_driver.ts";
export type { HiveDriverOptions } from "./jobs/launch/hive_driver.ts";
export type { Permissions } from "./jobs/launch/permissions.ts";
export { type Metrics, MetricsCollection, type TaskId, type TaskMetrics } from "./jobs/metrics.ts";
export {
  type ClientOptions,
  type ConnectOptions,
  SparkClient,
  type SubmitOptions,
} from "./jobs/spark_client.ts";
export type { SparkOptions } from "./jobs/launch/spark_settings.ts";
export { fetchSpark, type FetchSparkOptions } from "./jobs/livy/fetch_spark.ts";
export type { LivyLaunchOptions } from "./jobs/livy/launch.ts";
export {
  type LivyConnectOptions,
  LivySession,
  type LivyStartOptions,
} from "./jobs/livy/livy_session.ts";
export type { SqlOptions, SqlResult } from "./jobs/livy/sql_runner.ts";
export type { SqlColumn, SqlParameter, SqlParameters, SqlValue } from "./jobs/livy/sql_values.ts";
export type { StatementOptions, StatementOutput } from "./jobs/livy/statements.ts";

export { type BlockCaller, blockHandler, type BlockStore } from "./shuffle/block_store.ts";
export {
  type BlockTransferOptions,
  BlockTransferService,
  type UploadOptions,
} from "./shuffle/block_transfer_service.ts";
export type { WantedBlock } from "./shuffle/fetch_plan.ts";
export type { FetchedBlock } from "./shuffle/fetched_block.ts";
export type { ExecutorDirs } from "./shuffle/paths.ts";
export {
  type ShuffleMetrics,
  ShuffleService,
  type ShuffleServiceOptions,
} from "./shuffle/shuffle_service.ts";

import type { Bytes } from "../byte_reader.ts";

/**
 * Every message of `org.apache.spark.network.protocol`, with its fields in wire order. The types,
 * the encoder and the decoder all derive from this table.
 *
 * | Kind        | On the wire                                                       |
 * | ----------- | ----------------------------------------------------------------- |
 * | `i32`/`i64` | signed, big-endian                                                |
 * | `bytes`     | an `i32` length, then that many bytes                             |
 * | `string`    | `bytes` that hold UTF-8                                           |
 * | `body`      | the rest of the frame                                             |
 * | `sizedBody` | an `i32` size that readers ignore, then the rest of the frame     |
 * | `rawSize`   | an `i64` count of the unframed bytes that come after this frame   |
 */
export const MESSAGES = {
  ChunkFetchRequest: { id: 0, fields: { streamId: "i64", chunkIndex: "i32" } },
  ChunkFetchSuccess: { id: 1, fields: { streamId: "i64", chunkIndex: "i32", body: "body" } },
  ChunkFetchFailure: { id: 2, fields: { streamId: "i64", chunkIndex: "i32", error: "string" } },
  RpcRequest: { id: 3, fields: { requestId: "i64", body: "sizedBody" } },
  RpcResponse: { id: 4, fields: { requestId: "i64", body: "sizedBody" } },
  RpcFailure: { id: 5, fields: { requestId: "i64", error: "string" } },
  StreamRequest: { id: 6, fields: { streamId: "string" } },
  StreamResponse: { id: 7, fields: { streamId: "string", byteCount: "rawSize" } },
  StreamFailure: { id: 8, fields: { streamId: "string", error: "string" } },
  OneWayMessage: { id: 9, fields: { body: "sizedBody" } },
  UploadStream: { id: 10, fields: { requestId: "i64", meta: "bytes", byteCount: "rawSize" } },
  MergedBlockMetaRequest: {
    id: 11,
    fields: {
      requestId: "i64",
      appId: "string",
      shuffleId: "i32",
      shuffleMergeId: "i32",
      reduceId: "i32",
    },
  },
  MergedBlockMetaSuccess: { id: 12, fields: { requestId: "i64", numChunks: "i32", body: "body" } },
} as const;

/** The value that each kind of field holds. */
export interface FieldValues<B> {
  i32: number;
  i64: bigint;
  string: string;
  bytes: B;
  body: B;
  sizedBody: B;
  rawSize: bigint;
}

/** The name of a message. */
export type MessageType = keyof typeof MESSAGES;

/** @internal */
type Fields<Kinds, B> = {
  readonly [Name in keyof Kinds]: FieldValues<B>[Kinds[Name] & keyof FieldValues<B>];
};

/** The messages of the given types, whose byte fields are of type `B`. */
export type Message<Type extends MessageType = MessageType, B = Bytes> = {
  [T in Type]: { readonly type: T } & Fields<typeof MESSAGES[T]["fields"], B>;
}[Type];

/** A piece of the body that follows a `StreamResponse` or an `UploadStream`. */
export interface RawBytes<B = Bytes> {
  /** Tells it from a message. */
  readonly type: "RawBytes";
  /** The next bytes of the body, cut at any point. */
  readonly bytes: B;
}

/** The start of a frame too large to hold: `byteCount` more bytes of its `body` follow. */
export interface FrameStart {
  /** Tells it from a whole message. */
  readonly type: "FrameStart";
  /** The message, with only the first bytes of its `body`. */
  readonly message: Message<MessageType, Uint8Array>;
  /** How many bytes the `RawBytes` items after it must add up to. */
  readonly byteCount: number;
}

/** What the decoder gives. */
export type Inbound = Message | RawBytes;

/** What the encoder takes. */
export type Outbound = Message<MessageType, Uint8Array> | RawBytes<Uint8Array> | FrameStart;

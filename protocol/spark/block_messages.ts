import { ByteReader, type Bytes } from "../byte_reader.ts";
import { ByteWriter, encodeUtf8 } from "../byte_writer.ts";
import { ProtocolError } from "../protocol_error.ts";

/**
 * The messages of `org.apache.spark.network.shuffle.protocol`, which travel as RPC bodies: the id as
 * a byte, then the fields in this order. `T[]` is an `i32` count and that many of `T`. Only
 * MergeStatuses (14) is left out, since we neither send nor ask for it.
 */
export const BLOCK_MESSAGES = {
  OpenBlocks: { id: 0, fields: { appId: "string", execId: "string", blockIds: "string[]" } },
  UploadBlock: {
    id: 1,
    fields: {
      appId: "string",
      execId: "string",
      blockId: "string",
      metadata: "bytes",
      blockData: "bytes",
    },
  },
  RegisterExecutor: {
    id: 2,
    fields: {
      appId: "string",
      execId: "string",
      localDirs: "string[]",
      subDirsPerLocalDir: "i32",
      shuffleManager: "string",
    },
  },
  StreamHandle: { id: 3, fields: { streamId: "i64", numChunks: "i32" } },
  UploadBlockStream: { id: 6, fields: { blockId: "string", metadata: "bytes" } },
  RemoveBlocks: { id: 7, fields: { appId: "string", execId: "string", blockIds: "string[]" } },
  BlocksRemoved: { id: 8, fields: { numRemovedBlocks: "i32" } },
  FetchShuffleBlocks: {
    id: 9,
    fields: {
      appId: "string",
      execId: "string",
      shuffleId: "i32",
      mapIds: "i64[]",
      reduceIds: "i32[][]",
      batchFetchEnabled: "boolean",
    },
  },
  GetLocalDirsForExecutors: { id: 10, fields: { appId: "string", execIds: "string[]" } },
  LocalDirsForExecutors: {
    id: 11,
    fields: { execIds: "string[]", numLocalDirsByExec: "i32[]", allLocalDirs: "string[]" },
  },
  PushBlockStream: {
    id: 12,
    fields: {
      appId: "string",
      appAttemptId: "i32",
      shuffleId: "i32",
      shuffleMergeId: "i32",
      mapIndex: "i32",
      reduceId: "i32",
      index: "i32",
    },
  },
  FinalizeShuffleMerge: {
    id: 13,
    fields: { appId: "string", appAttemptId: "i32", shuffleId: "i32", shuffleMergeId: "i32" },
  },
  FetchShuffleBlockChunks: {
    id: 15,
    fields: {
      appId: "string",
      execId: "string",
      shuffleId: "i32",
      shuffleMergeId: "i32",
      reduceIds: "i32[]",
      chunkIds: "i32[][]",
    },
  },
  DiagnoseCorruption: {
    id: 16,
    fields: {
      appId: "string",
      execId: "string",
      shuffleId: "i32",
      mapId: "i64",
      reduceId: "i32",
      checksum: "i64",
      algorithm: "string",
    },
  },
  CorruptionCause: { id: 17, fields: { cause: "u8" } },
  BlockPushReturnCode: { id: 18, fields: { returnCode: "u8", failureBlockId: "string" } },
  RemoveShuffleMerge: {
    id: 19,
    fields: { appId: "string", appAttemptId: "i32", shuffleId: "i32", shuffleMergeId: "i32" },
  },
} as const;

/** `CorruptionCause.cause` is an index into this. */
export const CORRUPTION_CAUSES = [
  "DISK_ISSUE",
  "NETWORK_ISSUE",
  "UNKNOWN_ISSUE",
  "CHECKSUM_VERIFY_PASS",
  "UNSUPPORTED_CHECKSUM_ALGORITHM",
] as const;

interface Scalars {
  boolean: boolean;
  u8: number;
  i32: number;
  i64: bigint;
  string: string;
  bytes: Uint8Array;
}

type Value<Kind> = Kind extends `${infer Item}[]` ? readonly Value<Item>[]
  : Scalars[Kind & keyof Scalars];
/** @internal */
type Fields<Kinds> = { readonly [Name in keyof Kinds]: Value<Kinds[Name]> };

/** The name of a block message. */
export type BlockMessageType = keyof typeof BLOCK_MESSAGES;

/** The block messages of the given types. */
export type BlockMessage<Type extends BlockMessageType = BlockMessageType> = {
  [T in Type]: { readonly type: T } & Fields<typeof BLOCK_MESSAGES[T]["fields"]>;
}[Type];

interface Codec<T = unknown> {
  read(reader: ByteReader, field: string): T;
  write(writer: ByteWriter, value: T): void;
}

const BYTES: Codec<Uint8Array> = {
  read: (reader, field) => reader.bytes(reader.i32(field), field),
  write(writer, value) {
    writer.i32(value.length);
    writer.bytes(value);
  },
};

const SCALARS: { [Kind in keyof Scalars]: Codec<Scalars[Kind]> } = {
  boolean: { read: (reader, field) => reader.u8(field) !== 0, write: (to, value) => to.u8(+value) },
  u8: { read: (reader, field) => reader.u8(field), write: (to, value) => to.u8(value) },
  i32: { read: (reader, field) => reader.i32(field), write: (to, value) => to.i32(value) },
  i64: { read: (reader, field) => reader.i64(field), write: (to, value) => to.i64(value) },
  string: {
    read: (reader, field) => reader.utf8(reader.i32(field), field),
    write(writer, value) {
      if (typeof value !== "string") {
        throw new TypeError(`Cannot encode ${value}: expected a string`);
      }
      BYTES.write(writer, encodeUtf8(value));
    },
  },
  bytes: BYTES,
};

function codecOf(kind: string): Codec {
  if (!kind.endsWith("[]")) return SCALARS[kind as keyof Scalars];
  const item = codecOf(kind.slice(0, -2));
  return {
    read(reader, field) {
      const [count, items] = [reader.i32(field), [] as unknown[]];
      if (count < 0) throw new ProtocolError(`Cannot read ${field}: it claims ${count} items`);
      while (items.length < count) items.push(item.read(reader, field));
      return items;
    },
    write(writer, items: readonly unknown[]) {
      writer.i32(items.length);
      for (const each of items) item.write(writer, each);
    },
  };
}

/** The body of an RPC, or the meta of an upload. */
export function encodeBlockMessage(message: BlockMessage): Bytes {
  const { id, fields } = BLOCK_MESSAGES[message.type];
  const writer = new ByteWriter();
  writer.u8(id);
  for (const [name, kind] of Object.entries(fields)) {
    codecOf(kind).write(writer, message[name as keyof BlockMessage]);
  }
  return writer.takeChunk();
}

/** The inverse of {@linkcode encodeBlockMessage}. Surplus bytes are ignored, as in Spark. */
export function decodeBlockMessage(bytes: Uint8Array): BlockMessage {
  const reader = new ByteReader().reset(bytes);
  const id = reader.u8("the message type");
  const types = Object.keys(BLOCK_MESSAGES) as BlockMessageType[];
  const type = types.find((type) => BLOCK_MESSAGES[type].id === id);
  if (!type) throw new ProtocolError(`Unknown message type: ${id}`);
  const message: Record<string, unknown> = { type };
  for (const [name, kind] of Object.entries(BLOCK_MESSAGES[type].fields)) {
    message[name] = codecOf(kind).read(reader, `${type}.${name}`);
  }
  return message as BlockMessage;
}

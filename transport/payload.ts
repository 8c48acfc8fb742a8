/** Bytes of known size that are read as they are sent. A `Blob` or a `File` is one. */
export interface ByteSource {
  /** The exact number of bytes. A stream that gives more or fewer closes the connection. */
  readonly size: number;
  /** Called at most once, when the bytes' turn has come. */
  stream(): ReadableStream<Uint8Array>;
  /** Called once the source is done with, whether or not it was read. */
  close?(): void;
  /** @internal All of it, if it is in memory. */
  readonly whole?: Uint8Array;
}

/** What can be sent as a chunk, a stream or an upload. */
export type Payload = Uint8Array | ByteSource;

/** Checks a payload while its sender can still be told, and gives it one shape. */
export function toSource(payload: Payload): ByteSource {
  if (payload instanceof Uint8Array) {
    const start = (output: ReadableStreamDefaultController<Uint8Array>) => {
      output.enqueue(payload);
      output.close();
    };
    return { size: payload.length, whole: payload, stream: () => new ReadableStream({ start }) };
  }
  if (Number.isSafeInteger(payload?.size) && payload.size >= 0 && "stream" in payload) {
    return payload;
  }
  throw new TypeError("Cannot send the data: expected a Uint8Array, a Blob or { size, stream() }");
}

export function closeSource(source: ByteSource): void {
  try {
    source.close?.();
  } catch {
    // It has nobody to tell, and must not stop the writer.
  }
}

/** Room for a frame's prefix, type and fixed fields. */
const HEADER_BYTES = 32;

/** Throws unless `size` bytes fit a frame, since the peer would close the connection. */
export function checkFrameSize(size: number, maxFrameBytes: number): void {
  if (size + HEADER_BYTES <= maxFrameBytes) return;
  throw new RangeError(
    `Cannot send ${size} bytes in one message: spark.flintwire.maxFrameSize is ${maxFrameBytes}`,
  );
}

export function checkBody(body: Uint8Array, maxFrameBytes: number): void {
  if (!(body instanceof Uint8Array)) {
    throw new TypeError(`Cannot send a body of type ${typeof body}: expected a Uint8Array`);
  }
  checkFrameSize(body.length, maxFrameBytes);
}

// As much of ZIP as a Livy distribution needs: no ZIP64, no encryption, stored or deflated.

const END_OF_DIRECTORY = 0x06054b50;
const END_BYTES = 22;
const ENTRY_BYTES = 46;
const LOCAL_HEADER_BYTES = 30;
const DEFLATED = 8;

/** A file in an archive. */
interface ZipEntry {
  readonly path: string;
  open(): ReadableStream<Uint8Array>;
}

/** Lists an archive by its central directory. */
export function* zipEntries(zip: Uint8Array<ArrayBuffer>): Generator<ZipEntry> {
  const view = new DataView(zip.buffer, zip.byteOffset, zip.length);
  const within = (end: number) => {
    if (end > zip.length) throw new Error("it is damaged: an entry runs past its end");
    return end;
  };
  const u16 = (at: number) => view.getUint16(within(at + 2) - 2, true);
  const u32 = (at: number) => view.getUint32(within(at + 4) - 4, true);
  let end = zip.length - END_BYTES;
  while (end >= 0 && u32(end) !== END_OF_DIRECTORY) end--; // A comment may follow it.
  if (end < 0) throw new Error("it is not a ZIP archive");

  for (let left = u16(end + 10), at = u32(end + 16); left > 0; left--) {
    const [method, size, header] = [u16(at + 10), u32(at + 20), u32(at + 42)];
    const nameEnd = within(at + ENTRY_BYTES + u16(at + 28));
    yield {
      path: new TextDecoder().decode(zip.subarray(at + ENTRY_BYTES, nameEnd)),
      open() {
        const start = header + LOCAL_HEADER_BYTES + u16(header + 26) + u16(header + 28);
        const data = ReadableStream.from([zip.subarray(start, within(start + size))]);
        if (method === DEFLATED) return ReadableStream.from(inflate(data));
        if (method === 0) return data;
        throw new Error(`it uses compression method ${method}`);
      },
    };
    at = nameEnd + u16(at + 30) + u16(at + 32);
  }
}

async function* inflate(data: ReadableStream<BufferSource>): AsyncGenerator<Uint8Array> {
  try {
    yield* data.pipeThrough(new DecompressionStream("deflate-raw"));
  } catch (cause) {
    throw new Error("it is damaged: an entry cannot be inflated", { cause });
  }
}

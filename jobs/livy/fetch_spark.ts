import { messageOf } from "../../transport/errors.ts";
import { ignore } from "../../transport/waiting.ts";
import { downloadDirectory, exists, findLivyJars, isJar, LIVY_JARS } from "./locations.ts";
import { zipEntries } from "./zip.ts";

/** Options of {@linkcode fetchSpark}. */
export interface FetchSparkOptions {
  /** Where to put `spark/` and `livy/`. The default is where a session looks by itself. */
  directory?: string;
  /** A site laid out like Apache's, to take the archives and their checksums from instead. */
  mirror?: string | URL;
  /** Fetches Livy's jars alone, for a machine that has Spark. */
  livyOnly?: boolean;
  /** Hears of each archive's download. `total` is 0 if the site does not tell. */
  onProgress?(name: string, bytes: number, total: number): void;
  /** Stops the download. */
  signal?: AbortSignal;
}

type Unpack = (archive: Uint8Array<ArrayBuffer>, into: string) => Promise<void>;

const SPARK = "spark/spark-3.5.10/spark-3.5.10-bin-hadoop3.tgz";
const LIVY = "incubator/livy/0.9.0-incubating/apache-livy-0.9.0-incubating_2.12-bin.zip";

/** The first is fast, but drops a release once it has a successor. */
const APACHE_SITES = ["https://downloads.apache.org", "https://archive.apache.org/dist"];

/** An archive is held in memory, since WebCrypto cannot hash a stream. Spark's is 400 MB. */
const MAX_ARCHIVE_BYTES = 1024 * 1024 * 1024;
const MAX_CHECKSUM_BYTES = 4096;

/**
 * Downloads Spark 3.5 and Livy's jars, checks their SHA-512 and unpacks them. What is already
 * there is kept, and a failure leaves nothing half done. Deno only, and needs `tar`.
 *
 * @example
 * ```ts ignore
 * await using session = await LivySession.start({ ...await fetchSpark(), master: "local[2]" });
 * ```
 */
export async function fetchSpark(
  options: FetchSparkOptions = {},
): Promise<{ sparkHome: string | undefined; livyHome: string }> {
  const { mirror, directory = downloadDirectory() } = options;
  if (mirror !== undefined && !/^(https?|file):$/.test(URL.parse(mirror)?.protocol ?? "")) {
    throw new TypeError("Cannot use that mirror: expected an https:, http: or file: URL");
  }
  await Deno.mkdir(directory, { recursive: true });
  const root = await Deno.realPath(directory);
  const livyHome = await install(LIVY, `${root}/livy`, unpackLivy, options);
  if (options.livyOnly) return { sparkHome: undefined, livyHome };
  return { sparkHome: await install(SPARK, `${root}/spark`, unpackSpark, options), livyHome };
}

async function install(
  path: string,
  home: string,
  unpack: Unpack,
  options: FetchSparkOptions,
): Promise<string> {
  if (await exists(home)) return home;
  const name = path.split("/").at(-1)!;
  const partial = `${home}.${crypto.randomUUID()}.part`;
  try {
    const archive = await download(path, name, options);
    await Deno.mkdir(partial);
    await unpack(archive, partial);
    options.signal?.throwIfAborted();
    await Deno.rename(partial, home);
    return home;
  } catch (cause) {
    await Deno.remove(partial, { recursive: true }).catch(ignore);
    options.signal?.throwIfAborted();
    throw new Error(`Cannot fetch ${name}: ${messageOf(cause)}`, { cause });
  }
}

async function download(
  path: string,
  name: string,
  { mirror, signal, onProgress }: FetchSparkOptions,
): Promise<Uint8Array<ArrayBuffer>> {
  const get = async (url: string) => {
    const response = await fetch(url, { signal });
    if (response.ok) return response;
    await response.body?.cancel();
    throw new Error(`${new URL(url).host} answered ${response.status}`);
  };
  const failures: string[] = [];
  for (const site of mirror ? [`${mirror}`.replace(/\/+$/, "")] : APACHE_SITES) {
    const listing = await get(`${site}/${path}.sha512`)
      .catch((error) => void failures.push(messageOf(error.cause ?? error)));
    if (!listing) continue;
    const expected = readChecksum(await readAll(listing, MAX_CHECKSUM_BYTES));
    const response = await get(`${site}/${path}`);
    const total = Number(response.headers.get("content-length"));
    const archive = await readAll(response, MAX_ARCHIVE_BYTES, (n) => onProgress?.(name, n, total));
    const actual = new Uint8Array(await crypto.subtle.digest("SHA-512", archive)).toHex();
    if (actual !== expected) throw new Error("its SHA-512 is not the published one");
    return archive;
  }
  throw new Error(failures.join("; "));
}

async function readAll(
  response: Response,
  maxBytes: number,
  onProgress: (bytes: number) => void = ignore,
): Promise<Uint8Array<ArrayBuffer>> {
  let bytes = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      if ((bytes += chunk.length) > maxBytes) throw new RangeError(`it is over ${maxBytes} bytes`);
      onProgress(bytes);
      output.enqueue(chunk);
    },
  });
  return await new Response(response.body?.pipeThrough(counter)).bytes();
}

/** Apache's releases use both sha512sum's `HEX  NAME` and GnuPG's `NAME: HEX HEX ...`. */
function readChecksum(file: Uint8Array): string {
  const text = new TextDecoder().decode(file);
  const hex = /^\s*([\da-f]{128})\b/i.exec(text)?.[1] ?? text.replace(/^[^:]*:|\s/g, "");
  if (!/^[\da-f]{128}$/i.test(hex)) throw new Error("its .sha512 file holds no checksum");
  return hex.toLowerCase();
}

async function unpackSpark(archive: Uint8Array<ArrayBuffer>, into: string): Promise<void> {
  const args = ["-xzf", "-", "--strip-components=1", "--no-same-owner", "-C", into];
  const tar = new Deno.Command("tar", { args, stdin: "piped", stderr: "piped" }).spawn();
  const fed = ReadableStream.from([archive]).pipeTo(tar.stdin).catch(ignore);
  const [output] = await Promise.all([tar.output(), fed]);
  if (!output.success) throw new Error(new TextDecoder().decode(output.stderr).trim());
  if (!await exists(`${into}/bin/spark-submit`)) throw new Error("it has no bin/spark-submit");
}

async function unpackLivy(archive: Uint8Array<ArrayBuffer>, into: string): Promise<void> {
  for (const { path, open } of zipEntries(archive)) {
    const name = path.split("/").at(-1)!;
    if (LIVY_JARS.some((jar) => isJar(name, jar))) await Deno.writeFile(`${into}/${name}`, open());
  }
  await findLivyJars(into).catch((cause) => {
    throw new Error(`it lacks one of ${LIVY_JARS.join(", ")}`, { cause });
  });
}

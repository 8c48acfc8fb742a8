import { pathOf } from "../transport/file_urls.ts";
import type { StreamManager } from "../transport/stream_manager.ts";

/** The files that an environment serves, at the URLs that Spark gives them. Deno only. */
export class FileServer {
  readonly #streams: StreamManager;
  readonly #base: () => string;
  readonly #paths = new Map<string, string>();

  /** @internal */
  constructor(streams: StreamManager, base: () => string) {
    this.#streams = streams;
    this.#base = base;
  }

  /** Serves a file as `/files/NAME`, and gives its URL. */
  addFile(path: string | URL): string {
    return this.#addUnder("/files", path);
  }

  /** Serves a file as `/jars/NAME`, and gives its URL. */
  addJar(path: string | URL): string {
    return this.#addUnder("/jars", path);
  }

  /** Serves all that is inside a directory under `prefix`, and gives its URL. */
  addDirectory(prefix: string, path: string | URL): string {
    const id = `/${prefix.replace(/^\/+|\/+$/g, "")}`;
    return this.#add(id, path, () => this.#streams.registerDirectory(id, path));
  }

  #addUnder(folder: string, path: string | URL): string {
    const name = (path instanceof URL ? pathOf(path) : path).split(/[/\\]/).at(-1);
    const id = `${folder}/${name}`;
    return this.#add(id, path, () => this.#streams.registerFile(id, path));
  }

  #add(id: string, path: string | URL, register: () => void): string {
    const real = Deno.realPathSync(path);
    if ((this.#paths.get(id) ?? real) !== real) {
      throw new TypeError(`${id} is already another file`);
    }
    register();
    this.#paths.set(id, real);
    return this.#base() + id.split("/").map(encodeURIComponent).join("/");
  }
}

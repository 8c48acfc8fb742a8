/** A URL as it is, or a path from the current folder. */
export function toUrl(location: string | URL): URL {
  if (location instanceof URL || /^[a-z][a-z\d+.-]+:/i.test(location)) return new URL(location);
  const isAbsolute = /^([/\\]|[a-z]:)/i.test(location);
  const url = new URL("file:///");
  url.pathname = (isAbsolute ? location : `${Deno.cwd()}/${location}`).replaceAll("%", "%25");
  return url;
}

/** The path of a `file:` URL. */
export function pathOf(url: URL): string {
  return decodeURIComponent(url.pathname).replace(/^\/([a-z]:)/i, "$1");
}

/** One of Flintwire's own modules, by its path with no extension: a packed copy has .js files. */
export function entryPoint(path: string): URL {
  const own = new URL(import.meta.url);
  return new URL(`../${path}.${own.pathname.split(".").at(-1)}`, own);
}

import type { Carrier } from "./carrier.ts";

/** A TCP peer. */
export interface HostPort {
  /** A name or an IP address. The default is 127.0.0.1. */
  readonly hostname?: string;
  /** From 1 to 65535. */
  readonly port: number;
}

/** What to dial: a host and port, `"HOST:PORT"`, a `spark://`, `ws://` or `wss://` URL, or a carrier. */
export type Address = HostPort | string | URL | Carrier;

export const LOOPBACK = "127.0.0.1";

export function isCarrier(address: Address): address is Carrier {
  return typeof address === "object" && "readable" in address;
}

/** The address as a URL, if it is written as one. */
export function urlOf(address: Address): URL | null {
  return typeof address === "string" || address instanceof URL ? URL.parse(address) : null;
}

/** A WebSocket's URL, or else a host and port. A user name is left out: it names an endpoint. */
export function toTarget(address: Exclude<Address, Carrier>): URL | Required<HostPort> {
  if (!/^wss?:$/.test(urlOf(address)?.protocol ?? "")) return toHostPort(address);
  return Object.assign(new URL(`${address}`), { username: "", password: "", hash: "" });
}

/** The same text for every spelling of one address. */
export function keyOf(address: Exclude<Address, Carrier>): string {
  const target = toTarget(address);
  return target instanceof URL ? target.href : formatHostPort(target);
}

export function toHostPort(address: Exclude<Address, Carrier>): Required<HostPort> {
  const { hostname = LOOPBACK, port } = typeof address === "string" || address instanceof URL
    ? parse(String(address))
    : address;
  if (!Number.isInteger(port) || port < 1 || port > 65535) {
    throw new RangeError(`Cannot dial port ${port}: expected 1 to 65535`);
  }
  return { hostname, port };
}

export function formatHostPort({ hostname, port }: Required<HostPort>): string {
  return hostname.includes(":") ? `[${hostname}]:${port}` : `${hostname}:${port}`;
}

function parse(text: string): HostPort {
  const url = URL.parse(text.includes("://") ? text : `spark://${text}`);
  if (url?.protocol !== "spark:" || url.port === "") {
    throw new TypeError(`Cannot dial ${JSON.stringify(text)}: expected spark://HOST:PORT`);
  }
  return { hostname: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port) };
}

/** Whether only this machine can reach `hostname`. A name that might be an alias is not. */
export function isLoopback(hostname: string): boolean {
  return /^(localhost|::1|127(\.\d{1,3}){3})$/i.test(hostname);
}

/** Splits `spark://HOST:PORT/PATH` into the address and a stream id, which may be empty. */
export function splitStreamUrl(url: string): [address: string, streamId: string] {
  // Not by `URL`, which would resolve `..` and cut at `?` and `#`.
  const [, address, path] = /^((?:\w+:\/\/)?[^/]*)(.*)$/s.exec(url)!;
  try {
    return [address, path === "/" ? "" : decodeURIComponent(path)];
  } catch {
    throw new TypeError(`${path} is not percent-encoded UTF-8; write a % as %25`);
  }
}

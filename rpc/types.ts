// deno-lint-ignore-file no-explicit-any

import type { ConnectionError } from "../transport/errors.ts";
import type { Awaitable, WaitOptions } from "../transport/waiting.ts";

/** An endpoint whose type is not known: any method, with any arguments and any result. */
export type AnyEndpoint = Record<string, (...args: any[]) => any>;

/** What calling a method gives on the caller's side: a stream's items, or else a promise. */
export type RemoteResult<Result> = 0 extends 1 & Result ? Promise<any> & AsyncIterable<any>
  : [Awaited<Result>] extends [never] ? Promise<never>
  : [Awaited<Result>] extends [ReadableStream<infer Item>]
    ? Promise<ReadableStream<Item>> & AsyncIterable<Item>
  : [Awaited<Result>] extends [AsyncIterable<infer Item>] ? AsyncIterable<Item>
  : Promise<Awaited<Result>>;

/** A reference to an endpoint of type `T`, which has its methods and nothing else. */
export type Remote<T = AnyEndpoint> = {
  readonly [Name in keyof T as T[Name] extends (...args: any[]) => any ? Name : never]:
    T[Name] extends (...args: infer Args) => infer Result ? (...args: Args) => RemoteResult<Result>
      : never;
};

/** Options of a call. Give them with `withOptions`. */
export interface CallOptions extends WaitOptions {
  /** Values that travel beside the arguments, such as a trace id. */
  metadata?: Readonly<Record<string, unknown>>;
}

/** The other end of a connection. */
export interface Peer {
  /** What `authenticate` or a bootstrap has established. */
  readonly identity: unknown;
  /** As `HOST:PORT`, where that is known. */
  readonly remoteAddress: string;
  /** Resolves once the connection is gone, with its error unless it ended in order. */
  readonly closed: Promise<ConnectionError | undefined>;
  /** An endpoint of the peer's, over this connection and for as long as it lasts. */
  endpointRef<T = AnyEndpoint>(name: string): Remote<T>;
  /** Lets the calls under way finish, and closes. */
  close(options?: WaitOptions): Promise<void>;
}

/** What a method learns from `callContext()`. */
export interface CallContext {
  /** The name that the endpoint was set up under. */
  readonly endpoint: string;
  /** The name that the caller has asked for. */
  readonly method: string;
  /** What the caller or a hook has sent beside the arguments, or else empty. */
  readonly metadata: Record<string, unknown>;
  /** Aborts when the caller gives up, leaves its loop, or is gone. Not for `send`. */
  readonly signal: AbortSignal;
  /** The same as `peer.identity`. */
  readonly identity: unknown;
  /** Who is calling, and the way to call back. */
  readonly peer: Peer;
}

/** A call, as the hook sees it. The hook may change its `args` and its `metadata`. */
export type InterceptedCall =
  | CallContext & { readonly side: "server"; readonly args: unknown[] }
  | Pick<CallContext, "endpoint" | "method" | "metadata"> & {
    readonly side: "client";
    readonly args: unknown[];
    readonly identity?: undefined;
  };

/** Runs around every call, made or served. For a stream, `next` resolves when it has opened. */
export type Interceptor = (call: InterceptedCall, next: () => Promise<unknown>) => unknown;

/** A validator from any library that implements Standard Schema, version 1. */
export interface StandardSchema {
  /** The one member of that standard that we use. */
  readonly "~standard": {
    validate(value: unknown): Awaitable<{
      readonly value?: unknown;
      readonly issues?: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[];
      }[];
    }>;
  };
}

/** Options of `RpcEnv.setupEndpoint`. Peers cannot call the hooks. */
export interface EndpointOptions<T = AnyEndpoint> {
  /** Runs one method at a time, in order, like Spark's `ThreadSafeRpcEndpoint`. */
  serial?: boolean;
  /** For a method, a schema for each argument. It gets their outputs, and no further arguments. */
  validate?: { readonly [Name in keyof T]?: readonly StandardSchema[] };
  /** Calls wait until it has finished, and fail if it has. */
  onStart?(): unknown;
  /** Runs when the endpoint or its environment stops, after the calls under way. */
  onStop?(): unknown;
  /** A connection has opened, in either direction. */
  onConnected?(peer: Peer): unknown;
  /** A connection has closed, with `error` unless it closed in order. */
  onDisconnected?(peer: Peer, error?: ConnectionError): unknown;
}

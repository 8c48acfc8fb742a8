import { assert } from "@std/assert";
import {
  type Carrier,
  type ConfigSource,
  encodeMessage,
  FrameDecoderStream,
  type Inbound,
  memoryPair,
  type Message,
  MessageDecoderStream,
  type MessageType,
  type RpcHandler,
  TransportConf,
  TransportContext,
  type TransportContextOptions,
} from "../mod.ts";
import { concat } from "../protocol/byte_writer.ts";

export const bytes = (text: string) => new TextEncoder().encode(text);
export const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
export const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
export const never = () => new Promise<never>(() => {});
export const echo = { receive: (body: Uint8Array) => body };

type TestBody = (t: Deno.TestContext) => void | Promise<void>;

/** A test with the leak sanitizers on. It shows as ignored if a permission is not granted. */
export function test(name: string, fn: TestBody, needs: Deno.PermissionName[] = []) {
  const ignore = needs.some((name) =>
    Deno.permissions.querySync({ name } as Deno.PermissionDescriptor).state !== "granted"
  );
  Deno.test({ name, fn, ignore, sanitizeOps: true, sanitizeResources: true });
}
test.net = (name: string, fn: TestBody) => test(name, fn, ["net"]);
test.files = (name: string, fn: TestBody) => test(name, fn, ["read", "write"]);
test.process = (name: string, fn: TestBody) =>
  test(name, fn, ["net", "read", "write", "run", "env"]);

/** Waits for a condition, so that no test depends on how fast the machine is. */
export async function until(condition: () => unknown, what = `${condition}`) {
  const deadline = performance.now() + 10_000;
  while (!await condition()) {
    assert(performance.now() < deadline, `Gave up waiting for ${what}`);
    await sleep(2);
  }
}

/** The value of a counter once it has stopped changing. */
export async function settled(count: () => number) {
  for (let last = NaN; last !== count();) {
    last = count();
    await sleep(30);
  }
  return count();
}

/** A seeded generator (xorshift32) of integers from 0 up to, and without, `limit`. */
export function seeded(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  return (limit: number) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % limit;
  };
}

/** Bytes that do not repeat at any power of two. */
export function pattern(size: number, seed = 0) {
  const bytes = new Uint8Array(size);
  for (let i = 0; i < Math.min(size, 251); i++) bytes[i] = i * 7 + seed;
  for (let filled = 251; filled < size; filled *= 2) bytes.copyWithin(filled, 0, filled);
  return bytes;
}

export async function tempDir() {
  const path = await Deno.realPath(await Deno.makeTempDir());
  return { path, [Symbol.asyncDispose]: () => Deno.remove(path, { recursive: true }) };
}

/** A context whose reported errors are collected rather than logged. */
export function contextOf(
  handler?: RpcHandler,
  conf?: ConfigSource,
  more?: TransportContextOptions,
) {
  const errors: Error[] = [];
  const options = { onError: (error: unknown) => errors.push(error as Error), ...more };
  return Object.assign(new TransportContext(new TransportConf("rpc", conf), handler, options), {
    errors,
  });
}

/** Two connected ends with the same handler. */
export function connected(...args: Parameters<typeof contextOf>) {
  const context = contextOf(...args);
  const [client, server] = memoryPair().map((carrier) => context.initializePipeline(carrier));
  const dispose = () => [client, server].forEach((end) => end.destroy());
  return { client, server, errors: context.errors, [Symbol.dispose]: dispose };
}

/** One of our ends, facing a peer that the test plays by hand. */
export function facingFake(...args: Parameters<typeof contextOf>) {
  const context = contextOf(...args);
  const [near, far] = memoryPair();
  const client = context.initializePipeline(near);
  const dispose = () => client.destroy();
  return { client, fake: new FakePeer(far), errors: context.errors, [Symbol.dispose]: dispose };
}

export class FakePeer {
  readonly writer: WritableStreamDefaultWriter<Uint8Array>;
  #messages: AsyncIterator<Inbound> | undefined;

  constructor(readonly carrier: Carrier) {
    this.writer = carrier.writable.getWriter();
  }

  send(...items: (Message<MessageType, Uint8Array> | Uint8Array)[]) {
    const frames = items.map((item) => item instanceof Uint8Array ? item : encodeMessage(item));
    return this.writer.write(concat(frames));
  }

  /** The next message, or `undefined` at the end. Nothing is read before the first call. */
  // deno-lint-ignore no-explicit-any
  async next(): Promise<any> {
    this.#messages ??= flatten(
      this.carrier.readable.pipeThrough(new FrameDecoderStream())
        .pipeThrough(new MessageDecoderStream()),
    );
    return (await this.#messages.next()).value;
  }
}

async function* flatten<T>(batches: AsyncIterable<T[]>) {
  for await (const batch of batches) yield* batch;
}

/** A source of zeros that counts how much has been taken from it. */
export function endless(size: number) {
  const chunk = new Uint8Array(64 * 1024);
  const source = {
    size,
    taken: 0,
    closes: 0,
    close: () => void source.closes++,
    stream: () =>
      new ReadableStream<Uint8Array>({
        pull(output) {
          const length = Math.min(chunk.length, size - source.taken);
          source.taken += length;
          if (length > 0) output.enqueue(chunk.subarray(0, length));
          else output.close();
        },
      }),
  };
  return source;
}

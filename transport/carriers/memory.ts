import type { Carrier } from "./carrier.ts";

const BUFFER_BYTES = 64 * 1024;

/**
 * Two carriers joined back to back, with backpressure. They need no permission.
 *
 * @example Either end can call the other
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { TransportConf, TransportContext } from "../../mod.ts";
 * const context = new TransportContext(new TransportConf("rpc"), { receive: (body) => body });
 * const [left, right] = memoryPair();
 * await using a = context.initializePipeline(left);
 * await using b = context.initializePipeline(right);
 * assertEquals(await a.sendRpc(Uint8Array.of(1)), await b.sendRpc(Uint8Array.of(1)));
 * ```
 */
export function memoryPair(): [Carrier, Carrier] {
  const [forth, back] = [copyingPipe(), copyingPipe()];
  return [
    { readable: back.readable, writable: forth.writable, remoteAddress: "memory" },
    { readable: forth.readable, writable: back.writable, remoteAddress: "memory" },
  ];
}

function copyingPipe(): TransformStream<Uint8Array, Uint8Array> {
  return new TransformStream<Uint8Array, Uint8Array>(
    { transform: (chunk, output) => output.enqueue(new Uint8Array(chunk)) },
    undefined,
    new ByteLengthQueuingStrategy({ highWaterMark: BUFFER_BYTES }),
  );
}

import { assert, assertEquals, assertLess, assertStringIncludes } from "@std/assert";
import { encodeMessage, memoryPair } from "../../mod.ts";
import { Holdings } from "../../transport/connection/holdings.ts";
import { ignore } from "../../transport/waiting.ts";
import { contextOf, FakePeer, pattern, test, until } from "../helpers.ts";

const MIB = 1024 * 1024;
const PIECE = 128 * 1024;

/** A server that may hold 4 MiB, and answers an empty request with 1 MiB. */
function crowded() {
  const holdings = new Holdings(4 * MIB, 1);
  const large = pattern(MIB);
  const context = contextOf({ receive: (body) => body.length > 0 ? body.slice(-1) : large });
  const stack = new DisposableStack();
  const join = () => {
    const [near, far] = memoryPair();
    const client = stack.adopt(context.initializePipeline(far), (client) => client.destroy());
    holdings.watch(client.connection);
    return { client, fake: new FakePeer(near) };
  };
  return Object.assign(stack, { join, errors: context.errors });
}

const request = (size: number) =>
  encodeMessage({ type: "RpcRequest", requestId: 1n, body: new Uint8Array(size).fill(7) });

async function sendInPieces({ writer }: FakePeer, frame: Uint8Array, onPiece = ignore) {
  for (let at = 0; at < frame.length; at += PIECE) {
    await writer.write(frame.subarray(at, at + PIECE));
    onPiece();
  }
}

test("large frames that together are too much take turns, and all arrive", async () => {
  using server = crowded();
  const peers = Array.from({ length: 4 }, server.join);
  const frame = request(4 * MIB);
  let peak = 0;
  const weigh = () => {
    const held = peers.map(({ client }) => client.connection.parts.pipeline.unframedBytes);
    peak = Math.max(peak, held.reduce((a, b) => a + b));
  };
  await Promise.all(peers.map(async ({ fake }) => {
    await sendInPieces(fake, frame, weigh);
    assertEquals((await fake.next()).body, Uint8Array.of(7));
  }));
  assertLess(peak, 10 * MIB);
  assertEquals(server.errors, []);
});

test("peers that never finish a frame, or never read, go when memory is short", async () => {
  for (
    const input of [[request(4 * MIB).subarray(0, 3 * MIB)], [request(0), request(0), request(0)]]
  ) {
    using server = crowded();
    const [first, second, proper] = Array.from({ length: 3 }, server.join);
    for (const { fake } of [first, second]) fake.send(...input).catch(ignore);
    await until(() => server.errors.length > 0);
    assertStringIncludes(server.errors[0].message, "stalled");
    assert(first.client.isActive !== second.client.isActive, "Dropping one makes enough room");
    await sendInPieces(proper.fake, request(1.5 * MIB));
    assertEquals((await proper.fake.next()).body, Uint8Array.of(7));
  }
});

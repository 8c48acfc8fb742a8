// Each kind of server, with a proper client of it that can be put on any carrier.

import { assert, assertEquals } from "@std/assert";
import {
  BlockTransferService,
  type Carrier,
  decodeBlockMessage,
  encodeBlockMessage,
  RpcEnv,
  SparkClient,
} from "../../mod.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { dial } from "../../transport/carriers/dial.ts";
import { ignore } from "../../transport/waiting.ts";
import { contextOf, pattern, text } from "../helpers.ts";
import { writeMapOutput } from "../shuffle/helpers.ts";
import { MIB } from "./program.ts";
import { addressOf, type CarrierName, type Ports } from "./programs/operations.ts";

export type Target = ReturnType<typeof target>;

interface Client {
  /** Resolves if the bytes, or a request of their size, have arrived. */
  send(bytes: Uint8Array): Promise<unknown>;
  /** Gives 1 MiB. */
  fetch(): Promise<Uint8Array>;
  close(): unknown;
}

const sparkPrefix = (size: number) => Uint8Array.fromHex(size.toString(16).padStart(16, "0"));

const CLIENTS: Record<keyof Ports, (carrier: Carrier) => Promise<Client>> = {
  async transport(carrier) {
    const client = await contextOf().createClient(carrier);
    return {
      async send(bytes) {
        const answer = await client.sendRpc(concat([bytes, Uint8Array.of(2)]));
        assertEquals(Number(text(answer)), bytes.length);
      },
      fetch: () => client.sendRpc(Uint8Array.of(0, 16, 0, 0, 3)),
      close: () => client.destroy(),
    };
  },
  async endpoints(carrier) {
    const env = await RpcEnv.create({ onError: ignore });
    const remote = await env.setupEndpointRef(carrier, { name: "stress" });
    return {
      send: async (bytes) => assertEquals(await remote.sizeOf(bytes), bytes.length),
      fetch: async () => await remote.zeros(MIB),
      close: () => env.close({ timeoutMs: 1 }),
    };
  },
  async driver(carrier) {
    const spark = await SparkClient.connect(carrier, { onError: ignore });
    let count = 0;
    return {
      send: async (bytes) => assertEquals(await spark.run("sizeOf", bytes), bytes.length),
      // One result comes as a reply, and the other as an event.
      fetch: () => count++ % 2 ? spark.submit("zeros", MIB).result : spark.run("zeros", MIB),
      close: () => spark.close({ timeoutMs: 1 }),
    };
  },
  async shuffle(carrier) {
    const client = await contextOf().createClient(carrier);
    const open = async (count: number) => {
      const blockIds = Array(count).fill("shuffle_0_0_0");
      const request = encodeBlockMessage({
        type: "OpenBlocks",
        appId: "app",
        execId: "1",
        blockIds,
      });
      const handle = decodeBlockMessage(await client.sendRpc(request));
      assert(handle.type === "StreamHandle" && handle.numChunks === count);
      return handle.streamId;
    };
    const streamId = await open(256);
    let index = 0;
    return {
      send: ({ length }) => open(1 + (length >> 4)),
      fetch: () => client.fetchChunk(streamId, index++),
      close: () => client.destroy(),
    };
  },
};

function target(name: string, kind: keyof Ports, carrier: CarrierName, hugePrefix: Uint8Array) {
  return {
    name,
    /** The start of a frame of nearly the largest size. */
    hugePrefix,
    portIn: (ports: Ports) => ports[kind][carrier],
    isWebSocket: carrier === "ws",
    dial: (ports: Ports) => dial(addressOf(ports[kind], carrier), {}),
    clientOn: CLIENTS[kind],
  };
}

export const TARGETS = [
  target("the transport server", "transport", "tcp", sparkPrefix(250 * MIB)),
  target("an RpcEnv", "endpoints", "tcp", sparkPrefix(250 * MIB)),
  target("the WebSocket port", "endpoints", "ws", sparkPrefix(250 * MIB)),
  target("the driver", "driver", "tcp", sparkPrefix(49 * MIB).subarray(4)),
  target("the shuffle service", "shuffle", "tcp", sparkPrefix(250 * MIB)),
];

/** Gives the shuffle service its one block. */
export async function registerBlock({ root, ports }: { root: string; ports: Ports }) {
  const dirs = { localDirs: [`${root}/blocks`], subDirsPerLocalDir: 1 };
  await writeMapOutput(dirs, 0, [pattern(MIB)]);
  await using blocks = new BlockTransferService({ appId: "app" });
  await blocks.registerExecutor({ port: ports.shuffle.tcp }, "1", dirs);
}

/** A new client connects, and moves `size` bytes one way and 1 MiB the other. */
export async function assertServed(target: Target, ports: Ports, size = 100) {
  const client = await target.clientOn(await target.dial(ports));
  try {
    await client.send(pattern(size));
    assertEquals((await client.fetch()).length, MIB);
  } finally {
    await client.close();
  }
}

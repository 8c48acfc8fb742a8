import { assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import {
  type BlockMessage,
  decodeBlockMessage,
  decodeMessage,
  encodeBlockMessage,
} from "../../mod.ts";
import { encodeMessage, ProtocolError, tcpCarrier } from "../../mod.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { CORRUPTION_CAUSES } from "../../protocol/spark/block_messages.ts";
import { CHECKSUMS } from "../../shuffle/diagnosis.ts";
import { pathOf } from "../../shuffle/paths.ts";
import { bytes, FakePeer, tempDir, test } from "../helpers.ts";
import { Child, CLI } from "../process.ts";
import transfer from "../vectors/spark-block-transfer.json" with { type: "json" };
import dialogue from "../vectors/spark-shuffle-dialogue.json" with { type: "json" };
import paths from "../vectors/spark-shuffle-paths.json" with { type: "json" };

function fromVector([name, value]: [string, unknown]): [string, unknown][] {
  if (name === "executorInfo") return Object.entries(value as object);
  if (name.endsWith("Hex")) return [[name.slice(0, -3), Uint8Array.fromHex(value as string)]];
  if (name === "mapIds") return [[name, (value as string[]).map(BigInt)]];
  if (name === "cause") return [[name, CORRUPTION_CAUSES.indexOf(value as never)]];
  return [[
    name,
    ["streamId", "mapId", "checksum"].includes(name) ? BigInt(value as string) : value,
  ]];
}

test("block messages are Spark's, byte for byte, and no shorter one decodes", () => {
  for (
    const { type, fields, hex } of transfer.messages.filter(({ type }) => type !== "MergeStatuses")
  ) {
    const message = { type, ...Object.fromEntries(Object.entries(fields).flatMap(fromVector)) };
    const encoded = Uint8Array.fromHex(hex);
    assertEquals(encodeBlockMessage(message as BlockMessage), encoded);
    assertEquals<unknown>(decodeBlockMessage(encoded), message);
    for (let size = 0; size < encoded.length; size++) {
      assertThrows(() => decodeBlockMessage(encoded.subarray(0, size)), ProtocolError);
    }
  }
});

test("files are where Spark puts them", () => {
  for (const vector of paths.paths) assertEquals(pathOf(vector, vector.fileName), vector.path);
});

test("each checksum gives its standard check value, in one piece or two", () => {
  const expected = { ADLER32: 0x091e01de, CRC32: 0xcbf43926, CRC32C: 0xe3069283 };
  for (const [name, value] of Object.entries(expected)) {
    const sum = CHECKSUMS.get(name)!;
    assertEquals([sum(bytes("123456789")), sum(bytes("6789"), sum(bytes("12345")))], [
      value,
      value,
    ]);
  }
});

/** Where the stock service has only a stray exception, or hangs up, we say what is wrong. */
const OUR_WORDS: Record<string, string> = {
  "ArrayIndexOutOfBounds": "Cannot open no blocks",
  "java.lang.IndexOutOfBounds": "Cannot read partitions [4, 5)",
  "NumberFormat": "Stream 'nope' was not found",
  "d0/04": "d0/04/shuffle_0_8_0.index",
  "UploadBlock": "Unexpected message: UploadBlock",
};

test.process("the service holds a dialogue as the stock one does", async () => {
  await using dir = await tempDir();
  for (const { path, hex } of dialogue.files) {
    await Deno.mkdir(`${dir.path}/${path.replace(/\/[^/]+$/, "")}`, { recursive: true });
    await Deno.writeFile(`${dir.path}/${path}`, Uint8Array.fromHex(hex));
  }
  const flags = ["--host", "127.0.0.1", "--port", "0", "--root", "."];
  await using service = new Child(Deno.execPath(), [...CLI, "shuffle-service", ...flags], {
    cwd: dir.path,
  });
  const port = await service.port();
  const peers = [0, 1].map(async () => new FakePeer(tcpCarrier(await Deno.connect({ port }))));
  // Its stream ids start at 1000, and ours at random.
  let shift: bigint | undefined;
  const shifted = (text: string) => text.replace(/\b100\d(?!\d)/, (id) => `${BigInt(id) + shift!}`);
  const translate = (frame: Uint8Array) => {
    const message = decodeMessage(frame);
    if (!("streamId" in message)) return message;
    const { streamId: id } = message;
    return {
      ...message,
      streamId: typeof id === "string" ? shifted(id) : id + shift!,
    } as typeof message;
  };

  for (const { name, sendHex, replyType, replyHex, errorFirstLine } of dialogue.steps) {
    const peer = await peers[+name.includes("second connection")];
    await peer.send(translate(Uint8Array.fromHex(sendHex)));
    if (replyType === "none") continue;
    const reply = await peer.next();
    if (replyType === "connection closed") {
      assertStringIncludes(reply.error, "shuffle_0_9_0.data");
    } else if (errorFirstLine) {
      const ours = Object.entries(OUR_WORDS).find(([key]) => errorFirstLine.includes(key))?.[1];
      assertEquals(reply.type, replyType, name);
      assertStringIncludes(reply.error, ours ?? shifted(errorFirstLine.replace(/^\S+: /, "")));
    } else {
      const whole = Uint8Array.fromHex(replyHex!);
      const expected = translate(whole.subarray(0, whole[7]));
      if (expected.type === "RpcResponse" && expected.body[0] === 3) {
        const [ours, theirs] = [reply.body, expected.body].map((body) =>
          new DataView(body.buffer, body.byteOffset)
        );
        shift ??= ours.getBigInt64(1) - 1000n;
        theirs.setBigInt64(1, theirs.getBigInt64(1) + shift);
      }
      const raw = reply.type === "StreamResponse" ? [(await peer.next()).bytes] : [];
      assertEquals(
        concat([encodeMessage(reply), ...raw]),
        concat([encodeMessage(expected), whole.subarray(whole[7])]),
        name,
      );
    }
  }
  for (const peer of await Promise.all(peers)) {
    await peer.writer.close();
    while (await peer.next());
  }
});

// deno-lint-ignore-file no-explicit-any

import { assert, assertEquals, assertThrows } from "@std/assert";
import { decodeHex, encodeHex } from "@std/encoding";
import { classesOf, type ClassTable, FrameDecoderStream, JobDecoderStream } from "../../mod.ts";
import { JobEncoderStream, jobFrames, Kryo, ProtocolError } from "../../mod.ts";
import { ByteReader } from "../../protocol/byte_reader.ts";
import { ByteWriter, concat } from "../../protocol/byte_writer.ts";
import { writeJavaChars } from "../../protocol/java_chars.ts";
import { readString, writeString } from "../../protocol/job/kryo_scalars.ts";
import { seeded, test } from "../helpers.ts";
import containers from "../vectors/kryo-containers.json" with { type: "json" };
import hive2 from "../vectors/kryo-hive2.json" with { type: "json" };
import hive3 from "../vectors/kryo-hive3.json" with { type: "json" };
import livy from "../vectors/kryo-livy.json" with { type: "json" };
import primitives from "../vectors/kryo-primitives.json" with { type: "json" };
import sasl from "../vectors/kryo-sasl.json" with { type: "json" };

const FILES = [[primitives, "livy"], [containers, "livy"], [livy, "livy"], [hive2, "hive2"], [
  hive3,
  "hive3",
]] as const;

const read = (kryo: Kryo, bytes: Uint8Array) => kryo.read(new ByteReader().reset(bytes));

function write(kryo: Kryo, value: any) {
  const writer = new ByteWriter();
  kryo.write(writer, value);
  return writer.takeChunk();
}

/** Turns the vectors' notation into our values. `isOpen` means that the class is not declared. */
function convert(node: any, table: ClassTable, isOpen = true, seen = new Map()): any {
  if (node === null) return null;
  if (node.t === "ref") return convert(seen.get(node.v), table, isOpen, seen);
  if ("id" in node) seen.set(node.id, node);
  const [$, spec] = Object.entries(table).find(([, { java }]) => java === node.class) ??
    [node.class ?? node.t];
  const boxed = (value: unknown) => isOpen ? { $, value } : value;
  const inner = (node: any, isOpen = true) => convert(node, table, isOpen, seen);
  switch (node.t) {
    case "int":
    case "boolean":
    case "string":
      return node.v;
    case "long":
      return BigInt(node.v);
    case "bytes":
      return decodeHex(node.v);
    case "enum":
      return boxed(node.v);
    case "list":
    case "array":
      return boxed(node.v.map((item: any) => inner(item, !/^\[[A-Z]$/.test($))));
    case "map":
      return boxed(node.v.map((pair: any[]) => pair.map((item) => inner(item))));
    case "object": {
      const isOpen = (name: string) => ["Object", "StringMap"].includes(spec!.fields![name]);
      const fields = Object.entries(node.v).map(([name, v]) => [name, inner(v, isOpen(name))]);
      return { $, ...Object.fromEntries(fields) };
    }
    default:
      return boxed(node.t === "float" ? Math.fround(node.v) : Number(node.v));
  }
}

test("Kryo reads every vector, and writes each one that has no back-reference", () => {
  let count = 0;
  for (const [file, dialect] of FILES) {
    const table = classesOf(dialect);
    const kryo = new Kryo(table);
    for (const { name, value, hex } of file.vectors) {
      const decoded: any = read(kryo, decodeHex(hex));
      count++;
      if (name === "ref list containing itself") {
        assert(decoded.value[0] === "head" && decoded.value[1].value === decoded.value);
        continue;
      }
      const expected = convert(value, table);
      assertEquals(decoded, expected, name);
      // We spell a repeated object out again, which Kryo reads alike.
      if (JSON.stringify(value).includes('"ref"')) {
        assertEquals(read(kryo, write(kryo, expected)), expected, name);
      } else assertEquals(encodeHex(write(kryo, expected)), hex, name);
    }
  }
  assert(count > 200);
});

test("the streams pair the JVM's headers and payloads, fed a byte at a time", async () => {
  const kryo = new Kryo(classesOf("livy"));
  for (const { frames } of sasl.handshakes) {
    // Under auth-conf the recording also gives each body as it was before encryption.
    const input = concat(
      frames.slice(4).map(({ hex, plain }: any) =>
        decodeHex(plain ? (plain.length / 2).toString(16).padStart(8, "0") + plain : hex)
      ),
    );
    const batches = ReadableStream.from([...input].map((byte) => Uint8Array.of(byte)))
      .pipeThrough(new FrameDecoderStream(jobFrames())).pipeThrough(new JobDecoderStream(kryo));
    const messages = (await Array.fromAsync(batches)).flat();
    assertEquals(messages.map(({ id, type, payload }) => [id, type, payload]), [
      [0n, "CALL", { $: "ReplJobRequest", code: "select 1+1", codeType: "sql" }],
      [0n, "REPLY", 0],
      [1n, "CALL", { $: "CancelReplJobRequest", id: 0 }],
      [1n, "REPLY", { $: "NullMessage" }],
    ]);
    const output = ReadableStream.from([messages]).pipeThrough(new JobEncoderStream(kryo));
    assertEquals(concat(await Array.fromAsync(output)), input);
  }
});

test("Kryo gives a ProtocolError, and no other, for vectors that are cut or damaged", () => {
  const random = seeded(1);
  for (const [file, dialect] of FILES) {
    const kryo = new Kryo(classesOf(dialect));
    for (const { hex, name } of file.vectors) {
      const whole = decodeHex(hex);
      assertThrows(
        () => read(kryo, whole.subarray(0, random(whole.length))),
        ProtocolError,
        "",
        name,
      );
      for (let i = 0; i < 20; i++) {
        try {
          read(kryo, whole.with(random(whole.length), random(256)));
        } catch (error) {
          assert(error instanceof ProtocolError, `${name}: ${error}`);
        }
      }
    }
  }
});

test("Kryo refuses deep nesting, and counts that the frame cannot hold", () => {
  const kryo = new Kryo({});
  const nested = Array.from({ length: 200 }).reduce(
    (v) => ({ $: "java.util.ArrayList", value: [v] }),
    1,
  );
  assertThrows(() => read(kryo, write(kryo, nested)), ProtocolError, "too deep");
  const huge = concat([
    write(kryo, { $: "[I", value: [] }).subarray(0, -1),
    decodeHex("ffffffff07"),
  ]);
  assertThrows(() => read(kryo, huge), ProtocolError, "2147483646 elements");
});

test("an array class may have 16 dimensions, and a graph may name 256 classes", () => {
  const kryo = new Kryo(classesOf("livy"));
  const arrayOf = (dimensions: number) => ({ $: `${"[".repeat(dimensions)}I`, value: [] });
  assertEquals(read(kryo, write(kryo, arrayOf(16))), arrayOf(16));
  const deep = decodeHex(`0100${"5b".repeat(60)}c9`);
  assertThrows(() => read(kryo, deep), ProtocolError, "unknown class");

  const writer = new ByteWriter();
  writer.bytes(write(kryo, { $: "java.util.ArrayList", value: [] }).subarray(0, -1));
  writer.varint(256);
  for (let index = 1; index <= 256; index++) {
    writer.u8(1);
    writer.varint(index);
    writer.bytes(decodeHex("5bc900"));
  }
  assertThrows(() => read(kryo, writer.takeChunk()), ProtocolError, "over 256 classes");
});

test("long strings have Java's bytes, whichever way they are coded", () => {
  for (const odd of ["", "\0", "é", "\ufeff", "語", "\ufffd", "😀", "\ud800"]) {
    for (const text of [odd + "a".repeat(300), "a".repeat(300) + odd, odd.repeat(300)]) {
      const [ours, java] = [new ByteWriter(), new ByteWriter()];
      writeString(ours, text);
      writeJavaChars(java, text);
      const size = ours.length;
      ours.bytes(new Uint8Array(700).fill(0x41));
      const [written, expected] = [ours.takeChunk(), java.takeChunk()];
      assertEquals(written.subarray(size - expected.length, size), expected);
      const reader = new ByteReader().reset(written);
      assertEquals([readString(reader, "text"), reader.remaining], [text, 700]);
    }
  }
});

import { assert, assertEquals, assertLess, assertThrows } from "@std/assert";
import { decodeHex, encodeHex } from "@std/encoding";
import { decodeValue, encodeValue, ProtocolError } from "../../mod.ts";
import { concat } from "../../protocol/byte_writer.ts";
import { bytes, pattern, seeded, test } from "../helpers.ts";

const SCALARS = [
  ...[undefined, null, true, false, 0, 127, 128, -1, 2 ** 31 - 1, -(2 ** 31), 2 ** 31, 0.1, NaN],
  ...[-Infinity, 0n, -255n, 2n ** 200n, new Date(-1), new Uint8Array(0), pattern(20_000)],
  ...["", "a".repeat(63), "a".repeat(64), "\0é世😀", "\uFEFFbom", "half \ud800", "é".repeat(9000)],
];

function randomValue(random: (limit: number) => number, depth = 0): unknown {
  const some = () => Array.from({ length: random(5) }, () => randomValue(random, depth + 1));
  const keyed = () =>
    some().map((value, i) => [["a", "é", "", "b c", "\udc00"][i], value] as const);
  const kinds = [
    some,
    () => new Set(some()),
    () => new Map(keyed()),
    () => Object.fromEntries(keyed()),
  ];
  return depth < 4 && random(2) ? kinds[random(4)]() : SCALARS[random(SCALARS.length)];
}

test("encodeValue() writes the documented format", () => {
  const value = { a: [1, -1, 0.5, -2n, "é", Uint8Array.of(7), undefined, new Set([true])] };
  const hex = "0c01 4161 0b08 81 0401 053fe0000000000000 06010102 0702c3a9 090107 00 0e0103";
  assertEquals(encodeHex(encodeValue(value)), hex.replaceAll(" ", ""));
});

test("random values come back as they were, and fail cleanly when cut or damaged", () => {
  assert(Object.is(decodeValue(encodeValue(-0)), -0));
  for (let seed = 0; seed < 1000; seed++) {
    const random = seeded(seed);
    const value = seed < SCALARS.length ? SCALARS[seed] : randomValue(random);
    const bytes = encodeValue(value);
    assertEquals(decodeValue(bytes), value, `seed ${seed}`);
    assertThrows(() => decodeValue(bytes.subarray(0, random(bytes.length))), ProtocolError);
    try {
      decodeValue(bytes.with(random(Math.min(bytes.length, 40)), random(256)));
    } catch (error) {
      assert(error instanceof ProtocolError, `seed ${seed}: ${error}`);
    }
  }
});

test("anything else is refused with its path", () => {
  const loop = { list: [] as unknown[] };
  loop.list.push(loop);
  const cases = [
    [{ a: [1, () => 1] }, "value.a[1]: it is a function"],
    [{ "a b": Symbol() }, 'value["a b"]: it is a symbol'],
    [new Map([[1, new Float32Array(1)]]), "value.values()[0]: it is an instance of Float32Array"],
    [new Map<unknown, number>([[1, 2], [Symbol(), 3]]), "value.keys()[1]: it is a symbol"],
    [new Set([new Error()]), "value.values()[0]: it is an instance of Error"],
    [Promise.resolve(), "value: it is an instance of Promise"],
    [[1n << 1_100_000n], "value[0]: it is a bigint of over"],
    [loop, "value.list[0]: it is circular"],
    [Array.from({ length: 1001 }).reduce((inner) => [inner], 0), "nested over 1000 deep"],
  ] as const;
  for (const [value, reason] of cases) assertThrows(() => encodeValue(value), TypeError, reason);
  assertThrows(() => decodeValue(decodeHex("0b01".repeat(5000))), ProtocolError, "too deep");
});

test("a key named __proto__ stays a key", () => {
  const decoded = decodeValue(encodeValue(JSON.parse('{"__proto__":{"isAdmin":true}}'))) as object;
  assertEquals([Object.keys(decoded), "isAdmin" in decoded], [["__proto__"], false]);
});

test("small bytes do not pin the large message that they came in", () => {
  const [small] = decodeValue(encodeValue([pattern(10), pattern(1e6)])) as Uint8Array[];
  assertLess(small.buffer.byteLength, 21);
});

test("sparse integer keys arrive, without a slot for each lower index", () => {
  for (const value of [{ 5: 1, 1000: 2, a: 3 }, { 4294967294: 1, 4294967295: 2 }]) {
    assertEquals(decodeValue(encodeValue(value)), value);
  }
  const bytes = encodeValue(new Array(2000).fill({ 1000: 0 }));
  const before = Deno.memoryUsage().heapUsed;
  const decoded = decodeValue(bytes) as unknown[];
  assertLess(Deno.memoryUsage().heapUsed - before, 3000 * decoded.length);
});

test("a string has the shortest head, on both sides of each size where that grows", () => {
  for (const size of [66, 126, 127, 128, 129, 4096, 6200, 16_383, 16_384, 16_385, 50_000]) {
    for (const unit of ["a", "é", "世", "😀"]) {
      const width = bytes(unit).length;
      const text = "a".repeat(size % width) + unit.repeat(size / width);
      const head = size < 128
        ? [size]
        : size < 16_384
        ? [size | 128, size >> 7]
        : [size | 128, size >> 7 | 128, size >> 14];
      const expected = concat([Uint8Array.of(0x0b, 2, 7, ...head), bytes(text), Uint8Array.of(1)]);
      assertEquals(encodeValue([text, null]), expected, `${size} bytes of ${unit}`);
    }
  }
});

test("a bigint is its magnitude's bytes, at every width", () => {
  for (let bits = 0n; bits < 80n; bits++) {
    for (const value of [1n << bits, 1n - (2n << bits), 0x123456789abcdef01234n >> bits]) {
      const digits = (value < 0n ? -value : value).toString(16);
      const magnitude = decodeHex(digits.length % 2 ? `0${digits}` : digits);
      const expected = Uint8Array.of(6, +(value < 0n), magnitude.length, ...magnitude);
      assertEquals(encodeValue(value), expected);
      assertEquals(decodeValue(expected), value);
    }
  }
});

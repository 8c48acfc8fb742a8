import { assertEquals, assertThrows } from "@std/assert";
import { parseSizeBytes, parseTimeMs } from "../../mod.ts";
import { test } from "../helpers.ts";
import vectors from "../vectors/spark-conf.json" with { type: "json" };

test("parseTimeMs() reads what Spark reads, without truncating or saturating", () => {
  const asJavaLong = (value: number) => Math.max(-(2 ** 63), Math.min(Math.trunc(value), 2 ** 63));
  for (const { input, ms, sec, error } of vectors.timeStrings) {
    if (error) {
      assertThrows(() => parseTimeMs(input), RangeError, "", input);
      continue;
    }
    assertEquals(asJavaLong(parseTimeMs(input)), Number(ms), input);
    assertEquals(asJavaLong(parseTimeMs(input, "s") / 1000), Number(sec), input);
  }
  assertEquals(parseTimeMs("250us"), 0.25);
});

test("parseSizeBytes() reads what Spark reads", () => {
  for (const { input, bytes, error } of vectors.byteStrings) {
    if (error) assertThrows(() => parseSizeBytes(input), RangeError, "", input);
    else assertEquals(parseSizeBytes(input), Number(bytes), input);
  }
});

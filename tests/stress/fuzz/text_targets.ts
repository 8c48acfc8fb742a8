import { assert, assertEquals } from "@std/assert";
import { statementsOf } from "../../../cli/sql_script.ts";
import { toJobError } from "../../../jobs/job_error.ts";
import { JobConf, parseProperties, parseSizeBytes, parseTimeMs } from "../../../mod.ts";
import { TransportConf } from "../../../mod.ts";
import { parseExactJson } from "../../../protocol/exact_json.ts";
import { nameOf, parseBlockId } from "../../../shuffle/block_ids.ts";
import { keyOf, splitStreamUrl } from "../../../transport/carriers/address.ts";
import { decodeFailure, encodeFailure } from "../../../transport/failures.ts";
import { bytes, text } from "../../helpers.ts";
import conf from "../../vectors/spark-conf.json" with { type: "json" };
import { LARGE_BYTES } from "./mutate.ts";
import { stringsIn, type Target } from "./target.ts";

/** A parser of text. If it has a `format`, what that writes must parse to the same again. */
function textual<T>(
  { seeds, extremes = [], parse, format, ...rest }: Pick<Target, "count" | "refusal" | "check"> & {
    seeds: string[];
    extremes?: string[];
    parse: (text: string) => T;
    format?: (value: T) => string;
  },
): Target {
  return {
    seeds: seeds.map(bytes),
    extremes: extremes.map(bytes),
    parse: (input) => parse(text(input)),
    check: format && ((value) => assertEquals(parse(format(value)), value)),
    ...rest,
  };
}

const escaped = (text: string) =>
  text.replace(/\W/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

const UNIT_ERROR = /^RangeError: (expected a whole number|the number exceeds 64 bits)/;

const SETTINGS = [
  "spark.network.timeout 30s\nspark.rpc.io.serverThreads 2\nspark.flintwire.maxFrameSize 1m",
  "spark.rpc.io.retryWait 5\nspark.authenticate true\nspark.network.crypto.enabled false",
  "hive.spark.client.rpc.server.port 7000-7010,80\nspark.executor.memory 512",
];

const FAILURES = [
  'No such user\nflintwire-error-v1 {"code":"not_found","data":{"id":[7,"a"]}}',
  "java.io.IOException: no\r\n\tat org.A.b(A.java:1)\n\tat org.C.d(C.java:2)",
];

export const TEXT_TARGETS: Record<string, Target> = {
  "properties files": textual({
    count: 40_000,
    seeds: stringsIn(conf.defaultsFiles, /^text$/),
    refusal: /^SyntaxError: (line \d+ has|the text holds NUL)/,
    parse: parseProperties,
    format: (read) => Object.entries(read).map((pair) => pair.map(escaped).join("=")).join("\n"),
  }),
  "times": textual({
    count: 30_000,
    seeds: stringsIn(conf.timeStrings, /^input$/),
    refusal: UNIT_ERROR,
    parse: parseTimeMs,
    check: (ms) => assert(Number.isFinite(ms)),
  }),
  "sizes": textual({
    count: 30_000,
    seeds: stringsIn(conf.byteStrings, /^input$/),
    refusal: UNIT_ERROR,
    parse: parseSizeBytes,
    check: (size) => assert(Number.isInteger(size) && size >= 0 && size <= 2 ** 63),
  }),
  "settings": textual({
    count: 10_000,
    seeds: SETTINGS,
    extremes: [
      `hive.spark.client.rpc.server.port ${"1-65535,".repeat(2000)}1`,
      "hive.spark.client.rpc.server.port 0-65535",
    ],
    refusal: /^ConfigError: .*: (expected|the number exceeds)|^SyntaxError: (line|the text)/s,
    parse(file) {
      const settings = parseProperties(file);
      return [new TransportConf("rpc", settings), new JobConf(settings)];
    },
  }),
  "addresses": textual({
    count: 30_000,
    seeds: ["a.example:7077", "spark://it@[::1]:1/files/a%20b", "wss://it@a.example/rpc?x=1#y"],
    refusal: /^(Type|Range)Error: (Cannot dial|.* is not percent-encoded)/s,
    parse: (url) => (splitStreamUrl(url), keyOf(url)),
    check: (key) => assertEquals(keyOf(key), key),
  }),
  "block ids": textual({
    count: 30_000,
    seeds: ["shuffle_0_1_2", "shuffle_2147483647_9223372036854775807_3_4", "rdd_1_2"],
    parse: parseBlockId,
    check: (id) => assertEquals(parseBlockId(nameOf(id)), id),
  }),
  "failure texts": textual({
    count: 20_000,
    seeds: FAILURES,
    extremes: ["\n".repeat(LARGE_BYTES)],
    parse: decodeFailure,
    check(error) {
      assertEquals(decodeFailure(encodeFailure(error)).message, error.message);
      assert(error.message.startsWith(toJobError(error).message));
    },
  }),
  "JSON with exact integers": textual({
    count: 20_000,
    seeds: ['{"a":[1,-9007199254740993,0.5,"b"],"c":{"d":null}}', "12345678901234567890"],
    extremes: ["[".repeat(LARGE_BYTES / 2) + "]".repeat(LARGE_BYTES / 2)],
    refusal: /^SyntaxError: /,
    parse: parseExactJson,
  }),
  "SQL scripts": textual({
    count: 30_000,
    seeds: [
      "SELECT 'a;\\'b', r'c\\', `d;e`, \"f;\" FROM t; -- g;\nSELECT /*+ h */ 2",
      "/* a /* b; */ c; */ SELECT 1;;\n  SET x=';' ;",
    ],
    parse: statementsOf,
    check(statements: string[]) {
      for (const each of statements.slice(0, 20)) assertEquals(statementsOf(each), [each]);
    },
  }),
};

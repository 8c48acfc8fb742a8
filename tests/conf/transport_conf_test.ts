import { assertEquals, assertThrows } from "@std/assert";
import { ConfigError, TransportConf } from "../../mod.ts";
import { test } from "../helpers.ts";
import vectors from "../vectors/spark-conf.json" with { type: "json" };

/** Where Spark's result is an accident: the values that we give, or the key that we refuse. */
const DEPARTURES: Record<string, string | Record<string, number>> = {
  "bad network timeout throws even when overridden": "spark.network.timeout",
  "truncation to seconds": {
    connectionTimeoutMs: 1999,
    connectionCreationTimeoutMs: 1999,
    ioRetryWaitTimeMs: 500,
    authRTTimeoutMs: 2500,
  },
  "negative": "spark.shuffle.io.retryWait",
  "32-bit wrap": {
    connectionTimeoutMs: 30 * 864e5,
    connectionCreationTimeoutMs: 30 * 864e5,
    ioRetryWaitTimeMs: 30 * 864e5,
  },
  "32-bit wrap to positive": {
    connectionTimeoutMs: 60 * 864e5,
    connectionCreationTimeoutMs: 60 * 864e5,
  },
  "io mode is not validated by the getter": "spark.shuffle.io.mode",
  "booleans": "spark.shuffle.io.preferDirectBufs",
  "ints take no suffix or space": "spark.shuffle.io.backLog",
};

test("TransportConf gives Spark's values, apart from the listed departures", () => {
  const defaults = vectors.transportConf[0].results;
  for (const { name, module, input, results } of vectors.transportConf) {
    const departure = DEPARTURES[name];
    if (typeof departure === "string") {
      const error = assertThrows(() => new TransportConf(module, input), ConfigError, departure);
      assertEquals(error.key, departure);
      continue;
    }
    const expected: Record<string, unknown> = {
      ...defaults,
      ...results,
      ...departure,
      saslFallback: false,
    };
    const shared = Object.entries(new TransportConf(module, input)).filter(([k]) => k in expected);
    assertEquals(shared.length >= 17, true);
    for (const [key, value] of shared) {
      assertEquals(`${value}`, `${expected[key]}`, `${name}: ${key}`);
    }
  }
});

test("TransportConf takes any module name and any provider", () => {
  const conf = new TransportConf("mine", new Map([["spark.mine.io.maxRetries", "9"]]));
  assertEquals(conf.maxIORetries, 9);
});

test("TransportConf names the key and the value of a bad setting", () => {
  const settings = { "spark.rpc.io.numConnectionsPerPeer": "0" };
  assertThrows(() => new TransportConf("rpc", settings), ConfigError, 'PerPeer to "0"');
});

test("TransportConf does not show its settings when logged", () => {
  const conf = new TransportConf("rpc", { "spark.some.password": "hunter2" });
  assertEquals((Deno.inspect(conf) + Object.values(conf)).includes("hunter2"), false);
});

test("TransportConf.fromSparkConf() sizes threads as Spark does, and leaves its input alone", () => {
  for (const { module, numUsableCores, role, input, ...threads } of vectors.sparkTransportConf) {
    const options = { numUsableCores, role: (role ?? undefined) as "driver" | undefined };
    const { serverThreads, clientThreads } = TransportConf
      .fromSparkConf(Object.freeze(input), module, options);
    assertEquals({ serverThreads, clientThreads }, threads);
  }
  const cores = Math.min(navigator.hardwareConcurrency, 8);
  assertEquals(TransportConf.fromSparkConf({}, "rpc").serverThreads, cores);
});

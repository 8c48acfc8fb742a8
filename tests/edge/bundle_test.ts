import { assert } from "@std/assert";
import { test } from "../helpers.ts";
import { bundle } from "./tools.ts";

const MAX_BYTES = 25_000;

test("a typed client is at most 25 kB, minified and gzipped", async () => {
  const script = new Blob([await bundle("tests/edge/programs/typed_client.ts")]);
  const gzipped = script.stream().pipeThrough(new CompressionStream("gzip"));
  const { length } = await new Response(gzipped).bytes();
  console.log(`${script.size} bytes minified, ${length} gzipped`);
  assert(length <= MAX_BYTES, `${length} bytes is over ${MAX_BYTES}`);
});

// Runs Flintwire beside its peers, and prints ratios. docs/performance.md has the method.

import { benchTransport } from "./transport.ts";

const directory = await Deno.makeTempDir();
try {
  await benchTransport(directory);
} finally {
  await Deno.remove(directory, { recursive: true });
}

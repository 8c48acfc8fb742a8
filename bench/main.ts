// Runs Flintwire beside its peers, and prints ratios. docs/performance.md has the method.
// Name suites as arguments to run only those.

import { benchJobs } from "./jobs.ts";
import { benchShuffle } from "./shuffle.ts";
import { benchSecurity, benchTransport } from "./transport.ts";
import { benchProbe, benchTyped } from "./typed.ts";

const SUITES: Record<string, (directory: string) => Promise<void>> = {
  transport: benchTransport,
  jobs: benchJobs,
  typed: benchTyped,
  probe: benchProbe,
  security: benchSecurity,
  shuffle: benchShuffle,
};

const directory = await Deno.makeTempDir();
try {
  for (const name of Deno.args.length > 0 ? Deno.args : Object.keys(SUITES)) {
    if (!Object.hasOwn(SUITES, name)) throw new Error(`Choose from ${Object.keys(SUITES)}`);
    await SUITES[name](directory);
  }
} finally {
  await Deno.remove(directory, { recursive: true });
}

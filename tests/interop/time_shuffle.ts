// Times a job that shuffles 1 GB in 40,000 blocks, on each service that the arguments name:
//   deno run -A --config tests/interop/deno.json tests/interop/time_shuffle.ts ours stock

import { assert, assertEquals } from "@std/assert";
import { tempDir } from "../helpers.ts";
import { startCluster } from "./cluster.ts";
import {
  compileShuffle,
  expectedSum,
  startJob,
  startService,
  startStockService,
} from "./shuffle_job.ts";
import { SPARK_4 } from "./spark.ts";

const shape = { maps: 200, reducers: 200, rowsPerMap: 5000, rowBytes: 1000 };
const classPath = await compileShuffle(SPARK_4);

for (const name of Deno.args) {
  assert(name === "ours" || name === "stock", `Expected "ours" or "stock", not "${name}"`);
  await using traces = await tempDir();
  await using cluster = await startCluster(SPARK_4);
  await using running = new AsyncDisposableStack();
  const servicePort = name === "ours"
    ? running.use(await startService(cluster.localDir)).port
    : await running.use(startStockService(classPath)).port();
  const { masterPort } = cluster;
  await using job = startJob(classPath, { masterPort, servicePort, traces: traces.path, shape });
  // The first run includes the start of the driver and executors; the second reuses its map output.
  for (const run of ["whole application", "reduce stage again"]) {
    const start = performance.now();
    const { result, blocks, bytes } = await job.run("shuffle");
    const seconds = ((performance.now() - start) / 1000).toFixed(1);
    assertEquals(result, expectedSum(shape));
    console.log(`${name}, ${run}: ${seconds} s, ${blocks} blocks and ${bytes} bytes fetched`);
  }
  await job.finish();
}

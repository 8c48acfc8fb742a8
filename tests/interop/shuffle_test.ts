// Real Spark applications on our shuffle service, and our client on Spark's.

import { assert, assertEquals, assertRejects } from "@std/assert";
import { BlockTransferService } from "../../mod.ts";
import { pathOf } from "../../shuffle/paths.ts";
import { pattern, tempDir, test, until } from "../helpers.ts";
import { startCluster } from "./cluster.ts";
import {
  compileShuffle,
  expectedSum,
  startJob,
  startService,
  startStockService,
} from "./shuffle_job.ts";
import { SPARK_3, SPARK_4 } from "./spark.ts";

const SHAPE = { maps: 8, reducers: 5, rowsPerMap: 2000, rowBytes: 200 };
const SECRET = "hunter2";
const AUTHENTICATED = { "spark.authenticate": true, "spark.authenticate.secret": SECRET };

const MODES = {
  "plain, fetching to memory": { secret: "", security: {}, fetching: {} },
  "authenticated, fetching to disk": {
    secret: SECRET,
    security: AUTHENTICATED,
    fetching: { "spark.network.maxRemoteBlockSizeFetchToMem": 1 },
  },
};

/** The names of the block files under a folder that Spark may be deleting meanwhile. */
function blockFiles(folder: string): string[] {
  try {
    return [...Deno.readDirSync(folder)].flatMap(({ name, isDirectory }) =>
      isDirectory ? blockFiles(`${folder}/${name}`) : /^(shuffle|rdd)_/.test(name) ? [name] : []
    );
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return [];
    throw error;
  }
}

for (const version of [SPARK_3, SPARK_4]) {
  const classPath = await compileShuffle(version);

  for (const [mode, { secret, security, fetching }] of Object.entries(MODES)) {
    test(`Spark ${version}, ${mode}: an application shuffles through our service`, async (t) => {
      await using traces = await tempDir();
      await using cluster = await startCluster(version, { conf: security });
      await using services = new AsyncDisposableStack();
      let service = services.use(await startService(cluster.localDir, { secret }));
      const { port } = service;
      const restartService = async () => {
        await service[Symbol.asyncDispose]();
        service = services.use(await startService(cluster.localDir, { port, secret }));
      };
      await using job = startJob(classPath, {
        masterPort: cluster.masterPort,
        servicePort: port,
        traces: traces.path,
        shape: SHAPE,
        conf: {
          ...security,
          ...fetching,
          "spark.shuffle.service.fetch.rdd.enabled": true,
          "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        },
      });
      const count = (prefix: string) =>
        blockFiles(cluster.localDir).filter((name) => name.startsWith(prefix)).length;

      /** Runs the shuffle on a service that has served nothing yet, and gives the blocks served. */
      const shuffle = async () => {
        const { result, ...read } = await job.run("shuffle");
        assertEquals(result, expectedSum(SHAPE));
        const { blocks, bytes, failures } = await service.metrics();
        assertEquals({ blocks, bytes, failures }, { ...read, failures: 0 });
        assertEquals(job.runsOf("map").length, SHAPE.maps);
        return blocks;
      };

      await t.step("the answer is right, and we served every remote byte", async () => {
        assert(await shuffle() >= SHAPE.reducers);
        assertEquals(new Set(job.runsOf("map")).size, 2);
        assertEquals((await service.metrics()).executors, 2);
      });

      await t.step("no task runs twice after an executor and the service are killed", async () => {
        assertEquals((await job.run("persist")).result, expectedSum(SHAPE));
        const [victim] = job.runsOf("map");
        const orphans = (kind: "map" | "rdd") =>
          job.runsOf(kind).filter((pid) => pid === victim).length;
        Deno.kill(victim, "SIGKILL");
        await restartService();
        assertEquals((await job.run("await-loss")).result, true);

        const served = await shuffle();
        assert(served >= orphans("map") * SHAPE.reducers);
        assertEquals((await job.run("persist")).result, expectedSum(SHAPE));
        assertEquals(job.runsOf("rdd").length, SHAPE.maps);
        assert(orphans("rdd") > 0);
        assert((await service.metrics()).blocks >= served + orphans("rdd"));
      });

      await t.step("unpersisting deletes the dead executor's RDD blocks too", async () => {
        assertEquals(count("rdd_"), SHAPE.maps);
        await job.run("unpersist");
        await until(() => count("rdd_") === 0);
      });

      await t.step("once it has finished, its files and registrations go", async () => {
        assert(count("shuffle_") >= 2 * SHAPE.maps);
        await job.finish();
        await until(() => count("") === 0);
        await until(async () => {
          await restartService();
          return (await service.metrics()).executors === 0;
        });
      });
    });
  }

  for (const [mode, conf] of Object.entries({ plain: {}, authenticated: AUTHENTICATED })) {
    test(`Spark ${version}, ${mode}: our client fetches from the stock handler`, async () => {
      await using dir = await tempDir();
      const executor = { localDirs: [`${dir.path}/a`, `${dir.path}/b`], subDirsPerLocalDir: 64 };
      const data = pattern(3_000_000);
      const offsets = [0, 10, 10, 70_000, data.length];
      const index = new DataView(new ArrayBuffer(8 * offsets.length));
      offsets.forEach((offset, i) => index.setBigInt64(8 * i, BigInt(offset)));
      const files = {
        "shuffle_0_1_0.data": data,
        "shuffle_0_1_0.index": new Uint8Array(index.buffer),
        "rdd_1_2": pattern(1000, 1),
      };
      for (const [name, content] of Object.entries(files)) {
        const path = pathOf(executor, name);
        await Deno.mkdir(path.slice(0, path.lastIndexOf("/")), { recursive: true });
        await Deno.writeFile(path, content);
      }
      const expected: Record<string, Uint8Array> = {
        "shuffle_0_1_0": data.subarray(0, 10),
        "shuffle_0_1_1": data.subarray(10, 10),
        "shuffle_0_1_3": data.subarray(70_000),
        "shuffle_0_1_0_3": data.subarray(0, 70_000),
        "rdd_1_2": files.rdd_1_2,
      };

      await using stock = startStockService(classPath, conf);
      const address = `spark://127.0.0.1:${await stock.port()}`;
      await using blocks = new BlockTransferService({
        appId: "app-1",
        conf: { ...conf, "spark.shuffle.io.maxRetries": 0 },
      });
      const fetchAll = async (wanted: (string | { id: string; size: number })[]) => {
        const fetched: Record<string, Uint8Array> = {};
        for await (const block of blocks.fetchBlocks(address, "7", wanted)) {
          fetched[block.id] = await block.bytes();
        }
        return fetched;
      };

      await assertRejects(() => fetchAll(["shuffle_0_1_0"]), Error, "not registered");
      await blocks.registerExecutor(address, "7", executor);
      const sized = Object.entries(expected).map(([id, { length }]) => ({ id, size: length }));
      assertEquals(await fetchAll(sized), expected, "as chunks");
      assertEquals(await fetchAll(Object.keys(expected)), expected, "as streams");
      assertEquals(await blocks.removeBlocks(address, "7", ["rdd_1_2", "rdd_1_3"]), 1);
      assertEquals(blockFiles(dir.path).sort(), ["shuffle_0_1_0.data", "shuffle_0_1_0.index"]);
    });
  }
}

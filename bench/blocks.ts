import { compile, JVM_FLAGS, SPARK_4 } from "../tests/interop/spark.ts";
import { Child } from "../tests/process.ts";
import { contest, deno, type Run } from "./measure.ts";

export async function benchBlocks(run: Run): Promise<void> {
  const sources = ["BlockBench", "SparkBench", "Loops"].map((name) => `bench/${name}.java`);
  const classPath = await compile(SPARK_4, [...sources, "tests/interop/Peers.java"]);
  const spark = [...JVM_FLAGS, "-Xmx1g", "-cp", classPath, "BlockBench"];
  const contenders = ["Flintwire", "NIO", "EPOLL"].map((name, i) => {
    const start = (...port: string[]) =>
      i === 0 ? deno("bench/block_peer.ts", ...port) : new Child("java", [...spark, name, ...port]);
    return { name, serve: start, connect: start };
  });
  await contest(run, contenders, [
    ["Upload 13,001 B blocks, 16 in flight", "upload 13001 16", "B/s"],
    ["Upload 700 kB blocks, 4 in flight", "upload 700000 4", "B/s"],
    ["Upload 30 MB blocks", "upload 30000000 1", "B/s"],
    ["Fetch 13,001 B blocks, 200 at a time", "fetch 13001 200", "B/s"],
    ["Fetch 3 MB blocks, 10 at a time", "fetch 3000000 10", "B/s"],
  ]);
}

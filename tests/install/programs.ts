/** A user's project, which imports Flintwire as `specifier`. */
export function project(specifier: string) {
  return {
    "math.ts": `import { callContext, RpcError } from "${specifier}";
      export const math = {
        add: (a: number, b: number) => a + b,
        // These two work only if the module and its server share one copy of Flintwire.
        isCancelled: () => callContext().signal.aborted,
        refuse() { throw new RpcError("Not today"); },
      };`,

    "jobs.ts": `import { type JobContext, RpcError } from "${specifier}";
      export const pid = () => Deno.pid;
      export function square(n: number) {
        if (n < 0) throw new RpcError("Negative");
        return n * n;
      }
      export const squares = (all: number[], job: JobContext) => job.map("square", all);`,

    "call.ts": `import { RpcEnv } from "${specifier}";
      import { math } from "./math.ts";
      await using server = await RpcEnv.create({ port: 0 });
      server.setupEndpoint("math", math);
      await using client = await RpcEnv.create();
      const remote = await client.setupEndpointRef<typeof math>(
        "spark://math@127.0.0.1:" + server.port,
      );
      // @ts-expect-error: the types came with the code.
      const _wrong = () => remote.add("1", 2);
      console.log(await remote.add(1, 2));`,

    "job.ts": `import { SparkClient } from "${specifier}";
      await using spark = await SparkClient.start<typeof import("./jobs.ts")>({
        jobs: new URL("./jobs.ts", import.meta.url),
      });
      // @ts-expect-error: the types came with the code.
      const _wrong = () => spark.run("cube", 2);
      if (await spark.run("pid") === Deno.pid) throw new Error("The job ran in its client");
      console.log(JSON.stringify(await spark.submit("squares", [2, 3]).result));`,
  };
}

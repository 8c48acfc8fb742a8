import { sleep, tempDir } from "../helpers.ts";
import { Child } from "../process.ts";
import { asProperties, installSpark, JVM_FLAGS } from "./spark.ts";

export function freePort(): number {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

async function untilListening(port: number, daemon: Child): Promise<void> {
  let hasExited = false;
  daemon.process.status.then(() => hasExited = true);
  for (const deadline = performance.now() + 90_000; !hasExited && performance.now() < deadline;) {
    const socket = await Deno.connect({ port }).catch(() => undefined);
    if (socket) return socket.close();
    await sleep(50);
  }
  await daemon[Symbol.asyncDispose]();
  throw new Error(`Nothing listens on port ${port}:\n${await daemon.stderr}`);
}

/** What a Worker needs to launch executors, which the pyspark package alone does not give it. */
async function prepareNode(version: string, path: string) {
  await Deno.mkdir(`${path}/local`);
  await Deno.symlink(`${await installSpark(version)}/jars`, `${path}/jars`);
  await Deno.writeTextFile(`${path}/RELEASE`, "");
  return {
    SPARK_HOME: path,
    SPARK_SCALA_VERSION: version.startsWith("3.") ? "2.12" : "2.13",
    SPARK_LOCAL_DIRS: `${path}/local`,
    SPARK_LOCAL_IP: "127.0.0.1",
    SPARK_LOCAL_HOSTNAME: "127.0.0.1",
  };
}

/** A standalone Master and, unless it is left out, one Worker with two cores, all on loopback. */
export async function startCluster(version: string, { conf = {}, hasWorker = true } = {}) {
  await using running = new AsyncDisposableStack();
  const { path } = running.use(await tempDir());
  const env = await prepareNode(version, path);
  const settings = asProperties({ "spark.master.rest.enabled": false, ...conf });
  const start = async (daemon: string, ...args: string[]) => {
    const [port, uiPort] = [freePort(), freePort()];
    const child = running.use(
      new Child("java", [
        ...["-Xmx512m", ...JVM_FLAGS, ...settings],
        ...["-cp", `${path}/jars/*`, `org.apache.spark.deploy.${daemon}`, "--host", "127.0.0.1"],
        ...["--port", `${port}`, "--webui-port", `${uiPort}`, ...args],
      ], { cwd: path, env }),
    );
    // The web UI starts last, once the endpoint has.
    await untilListening(uiPort, child);
    return port;
  };
  const masterPort = await start("master.Master");
  const master = `spark://127.0.0.1:${masterPort}`;
  const resources = ["--cores", "2", "--memory", "2g", "--work-dir", `${path}/work`];
  const workerPort = hasWorker ? await start("worker.Worker", ...resources, master) : 0;
  const stack = running.move();
  return {
    masterPort,
    workerPort,
    localDir: env.SPARK_LOCAL_DIRS,
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

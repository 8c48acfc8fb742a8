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

/** A standalone Master and, unless it is left out, one Worker, all on loopback. */
export async function startCluster(version: string, { conf = {}, hasWorker = true } = {}) {
  const home = await installSpark(version);
  await using running = new AsyncDisposableStack();
  const { path } = running.use(await tempDir());
  const settings = asProperties({ "spark.master.rest.enabled": false, ...conf });
  const start = async (daemon: string, ...args: string[]) => {
    const [port, uiPort] = [freePort(), freePort()];
    const child = running.use(
      new Child("java", [
        ...["-Xmx512m", ...JVM_FLAGS, ...settings],
        ...["-cp", `${home}/jars/*`, `org.apache.spark.deploy.${daemon}`, "--host", "127.0.0.1"],
        ...["--port", `${port}`, "--webui-port", `${uiPort}`, ...args],
      ], { cwd: path, env: { SPARK_HOME: home, SPARK_LOCAL_IP: "127.0.0.1" } }),
    );
    // The web UI starts last, once the endpoint has.
    await untilListening(uiPort, child);
    return port;
  };
  const masterPort = await start("master.Master");
  const master = `spark://127.0.0.1:${masterPort}`;
  const workerPort = hasWorker ? await start("worker.Worker", "--work-dir", path, master) : 0;
  const stack = running.move();
  return { masterPort, workerPort, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

import { assertEquals } from "@std/assert";
import { BlockTransferService, probe } from "../../mod.ts";
import { start } from "../cli/helpers.ts";
import { tempDir } from "../helpers.ts";
import { Child } from "../process.ts";
import { collect, writeMapOutput } from "../shuffle/helpers.ts";

/** A lease makes Linux hold up whoever opens the file, as a stalled disk would, and tell us of it. */
const STALL = `
import fcntl, os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
fcntl.fcntl(os.open(sys.argv[1], os.O_RDWR), fcntl.F_SETLEASE, fcntl.F_WRLCK)
print("leased", flush=True)
signal.sigwait([signal.SIGIO])
print("stalling", flush=True)
sys.stdin.read()
`;

for (const threads of [1, 4]) {
  Deno.test(`a stalled read holds up no health check, on ${threads} threads`, {
    ignore: Deno.build.os !== "linux",
  }, async () => {
    await using root = await tempDir();
    await using service = start(
      ...["shuffle-service", "--host", "127.0.0.1", "--port", "0", "--http-port", "0"],
      ...["--root", root.path, "--conf", `spark.shuffle.io.serverThreads=${threads}`],
    );
    const [port, httpPort] = [await service.port(), await service.port()];
    const dirs = { localDirs: [root.path], subDirsPerLocalDir: 4 };
    const { data } = await writeMapOutput(dirs, 0, [Uint8Array.of(7)]);
    await using client = new BlockTransferService({ appId: "a" });
    await client.registerExecutor({ port }, "1", dirs);

    let fetched;
    {
      await using disk = new Child("python3", ["-c", STALL, data]);
      await disk.line();
      fetched = collect(client.fetchBlocks({ port }, "1", ["shuffle_0_0_0"]));
      await disk.line();
      // Linux breaks the lease after 45 s.
      const signal = AbortSignal.timeout(20_000);
      for (const path of ["healthz", "metrics"]) {
        const response = await fetch(`http://127.0.0.1:${httpPort}/${path}`, { signal });
        await response.text();
        assertEquals(response.status, 200);
      }
      const probes = Array.from(
        { length: threads > 1 ? 32 : 0 },
        () => probe({ port }, { signal }),
      );
      for (const answer of await Promise.all(probes)) assertEquals(answer, "shuffle service");
    }
    assertEquals(await fetched, [["shuffle_0_0_0", Uint8Array.of(7)]]);
  });
}

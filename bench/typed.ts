import { installPackages } from "../tests/edge/npm.ts";
import { Child, pathOf } from "../tests/process.ts";
import { alternate } from "./measure.ts";
import { gigabytesPerSecond, perSecond, printTable, type Row } from "./report.ts";

// Shorter than the other suites' times, since no JVM has to warm up.
const WARM_UP_MS = 2000;
const ROUND_MS = 700;

const CONTENDERS = [
  { name: "Flintwire, TCP", program: "flintwire.ts", carrier: "tcp" },
  { name: "Flintwire, ws", program: "flintwire.ts", carrier: "ws" },
  { name: "Cap'n Web, TCP", program: "capnweb.mjs", carrier: "tcp" },
  { name: "Cap'n Web, ws", program: "capnweb.mjs", carrier: "ws" },
  { name: "grpc-js", program: "grpc.mjs", carrier: "tcp" },
] as const;

const WORKLOADS = [
  { work: "64 in flight", command: "call 64", format: perSecond },
  { work: "1 in flight", command: "call 1", format: perSecond },
  { work: "stream of small items", command: "items", format: perSecond },
  { work: "stream of 1 MiB arrays", command: "blocks", format: gigabytesPerSecond },
];

export async function benchTyped(): Promise<void> {
  const env = { NODE_PATH: await installPackages("bench/typed/package.json", "bench-typed") };
  const deno = ["run", "-A", "--config", pathOf("bench/deno.json")];
  await using running = new AsyncDisposableStack();
  const start = (program: string, ...args: string[]) => {
    const words = [pathOf(`bench/typed/${program}`), ...args];
    return running.use(
      program.endsWith(".ts")
        ? new Child(Deno.execPath(), [...deno, ...words])
        : new Child("node", words, { env }),
    );
  };
  const clients: Child[] = [];
  for (const { program, carrier } of CONTENDERS) {
    clients.push(start(program, carrier, `${await start(program, carrier).port()}`));
  }

  const [overTcp, overWebSocket]: Row[][] = [[], []];
  for (const { work, command, format } of WORKLOADS) {
    for (const client of clients) await client.ask(`${command} ${WARM_UP_MS}`);
    const rates = await alternate(clients, async (one) => +await one.ask(`${command} ${ROUND_MS}`));
    const results = CONTENDERS.map((contender, i) => ({ ...contender, rate: rates[i] }));
    console.log(`${work}: ${results.map((one) => `${one.name} ${format(one.rate)}`).join("; ")}`);

    const [tcp, ws, ...peers] = results;
    const row = (over: string, ours: number, rivals: typeof peers): Row => {
      const [best] = rivals.toSorted((a, b) => b.rate - a.rate);
      return { work: `${over}, ${work}`, ours, theirs: best.rate, best: best.name, format };
    };
    overTcp.push(row("TCP", tcp.rate, peers));
    overWebSocket.push(row("WebSocket", ws.rate, peers.filter(({ carrier }) => carrier === "ws")));
  }
  console.log();
  printTable("Best peer", [...overTcp, ...overWebSocket]);
}

import { installPackages } from "../tests/edge/npm.ts";
import { Child, pathOf } from "../tests/process.ts";
import { deno, rates, rowOf, type Run, startAll, type Workload } from "./measure.ts";

/** "call SHAPE SIZE IN_FLIGHT CONNECTIONS". */
export const TYPED: Workload[] = [
  ["64 in flight", "call item 7 64 1", "/s"],
  ["1 in flight", "call item 7 1 1", "/s"],
  ["stream of small items", "items", "/s"],
  ["stream of 1 MiB arrays", "blocks", "B/s"],
  ["string of 70,001 ASCII characters", "call ascii 70001 4 1", "/s"],
  ["string of 700,001 mixed characters", "call unicode 700001 4 1", "/s"],
  ["object 60 deep", "call tree 60 16 1", "/s"],
  ["array of 3,000 records", "call records 3000 2 1", "/s"],
  ["array of 30,000 records", "call records 30000 2 1", "/s"],
];
const CROWD: Workload = ["1,000 connections", "call item 7 1 1000", "/s"];

const CONTENDERS = [
  { name: "Flintwire, TCP", program: "flintwire.ts", carrier: "tcp" },
  { name: "Flintwire, ws", program: "flintwire.ts", carrier: "ws" },
  { name: "Cap'n Web, TCP", program: "capnweb.mjs", carrier: "tcp" },
  { name: "Cap'n Web, ws", program: "capnweb.mjs", carrier: "ws" },
  { name: "grpc-js", program: "grpc.mjs", carrier: "tcp" },
];

/** Which of the contenders a row compares, ours first. */
const CARRIERS = { TCP: [0, 2, 3, 4], WebSocket: [1, 3] };

export const installPeers = (): Promise<string> =>
  installPackages("bench/typed/package.json", "bench-typed");

/** Gives what starts a program of typed/ on Node. */
export async function nodeProgram(): Promise<(program: string, ...args: string[]) => Child> {
  const env = { NODE_PATH: await installPeers() };
  return (program, ...args) =>
    new Child("node", [pathOf(`bench/typed/${program}`), ...args], { env });
}

export async function benchTyped(run: Run): Promise<void> {
  const node = await nodeProgram();
  const start = (program: string, ...args: string[]) =>
    program.endsWith(".ts") ? deno(`bench/typed/${program}`, ...args) : node(program, ...args);
  await using running = await startAll(CONTENDERS.map(({ name, program, carrier }) => ({
    name,
    serve: () => start(program, carrier),
    connect: (port) => start(program, carrier, port),
  })));
  for (const [work, command, unit] of [...TYPED, CROWD]) {
    const wanted = Object.entries(CARRIERS).filter(([over]) => run.wants(`${over}, ${work}`));
    const needed = [...new Set(wanted.flatMap(([, places]) => places))];
    const figures = await rates(needed.map((i) => running.clients[i]), command);
    for (const [over, places] of wanted) {
      const compared = places.map((i) => figures[needed.indexOf(i)]);
      run.add(`${over}, ${work}`, rowOf(places.map((i) => CONTENDERS[i]), unit, compared));
    }
  }
}

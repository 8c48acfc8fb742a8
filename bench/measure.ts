import { Child, CLI, pathOf } from "../tests/process.ts";
import { type Figure, isBetter, type Row, type Unit } from "./results.ts";

/** Compilers need the longer time when a client first meets a kind of work. */
const FIRST_WARM_UP_MS = 3000;
const WARM_UP_MS = 500;
const ROUND_MS = 250;
const ROUNDS = 5;

/** What a section is given. */
export interface Run {
  readonly directory: string;
  /** Whether the filter lets any of these rows through. */
  wants(...works: string[]): boolean;
  add(work: string, row: Row): void;
}

export interface Named {
  readonly name: string;
}

/** Takes a workload as a line that ends with a duration, and answers "RATE P99". */
export interface Client extends Named {
  ask(line: string): Promise<string>;
}

export type Workload = readonly [work: string, command: string, unit: Unit];

export const worksOf = (table: readonly Workload[]): string[] => table.map(([work]) => work);

export const cli = (...args: string[]): Child => new Child(Deno.execPath(), [...CLI, ...args]);

export const deno = (program: string, ...args: string[]): Child =>
  new Child(Deno.execPath(), ["run", "-A", pathOf(program), ...args]);

export interface Contender extends Named {
  serve(): Child;
  connect(port: string): Child;
}

/** Starts a server and a client for each contender. They end with the result's scope. */
export async function startAll(all: readonly Contender[]) {
  await using running = new AsyncDisposableStack();
  const servers = all.map(({ serve }) => running.use(serve()));
  const ports = await Promise.all(servers.map((server) => server.port()));
  const clients = all.map(({ name, connect }, i): Client =>
    Object.assign(running.use(connect(`${ports[i]}`)), { name })
  );
  return Object.assign(running.move(), { servers, clients });
}

const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1];

/** Takes turns between the contenders, so that a slow spell of the machine hits them alike. */
export async function alternate<T>(
  all: readonly T[],
  measure: (one: T) => Promise<Figure>,
  rounds = ROUNDS,
): Promise<Figure[]> {
  const samples = all.map((): Figure[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [i, one] of all.entries()) samples[i].push(await measure(one));
  }
  return samples.map((figures) => [
    median(figures.map(([value]) => value)),
    median(figures.map(([, p99 = 0]) => p99)),
  ]);
}

export async function elapsed(work: () => Promise<unknown>): Promise<Figure> {
  const start = performance.now();
  await work();
  return [performance.now() - start];
}

export async function figureOf(client: Client, line: string): Promise<Figure> {
  const answer = await client.ask(line);
  const [rate, p99] = answer.split(" ").map(Number);
  if (!(rate > 0)) throw new Error(`${client.name} has answered "${line}" with "${answer}"`);
  return [rate, p99];
}

const warmed = new WeakMap<Client, Set<string>>();

export async function rates(clients: readonly Client[], command: string): Promise<Figure[]> {
  const [kind] = command.split(" ");
  for (const client of clients) {
    const kinds = warmed.get(client) ?? new Set();
    if (!kinds.has(kind)) await client.ask(`${command} ${FIRST_WARM_UP_MS}`);
    warmed.set(client, kinds.add(kind));
  }
  // Also after the long one, which leaves the first clients idle for many seconds.
  for (const client of clients) await client.ask(`${command} ${WARM_UP_MS}`);
  return await alternate(clients, (client) => figureOf(client, `${command} ${ROUND_MS}`));
}

/** Our figure comes first, and the best of the rest stands for the peer. */
export function rowOf(all: readonly Named[], unit: Unit, [ours, ...rest]: Figure[]): Row {
  if (rest.length === 0) return [unit, ours];
  const theirs = rest.reduce((a, b) => isBetter(unit, b[0] / a[0]) ? b : a);
  return [unit, ours, theirs, all[1 + rest.indexOf(theirs)].name];
}

/** Adds a row for each wanted workload. */
export async function compare(run: Run, clients: Client[], table: readonly Workload[]) {
  for (const [work, command, unit] of table) {
    if (run.wants(work)) run.add(work, rowOf(clients, unit, await rates(clients, command)));
  }
}

/** The same, with contenders that start only if a workload is wanted. */
export async function contest(run: Run, all: Contender[], table: readonly Workload[]) {
  if (!run.wants(...worksOf(table))) return;
  await using running = await startAll(all);
  await compare(run, running.clients, table);
}

/** Adds the servers' peak memory so far, against the contenders that `isRival`. */
export function comparePeaks(
  run: Run,
  work: string,
  { servers, clients }: { servers: Child[]; clients: Named[] },
  isRival = (_: Named) => true,
): void {
  if (!run.wants(work)) return;
  const isIn = (_: unknown, i: number) => i === 0 || isRival(clients[i]);
  const peaks = servers.filter(isIn).map((server): Figure => [server.peakMemoryBytes()]);
  run.add(work, rowOf(clients.filter(isIn), "B", peaks));
}

export async function compareStarts(run: Run, all: Contender[]): Promise<void> {
  const work = "Time until it listens";
  if (!run.wants(work)) return;
  const starts = await alternate(all, async ({ serve }) => {
    await using running = new AsyncDisposableStack();
    return await elapsed(() => running.use(serve()).line());
  });
  run.add(work, rowOf(all, "ms", starts));
}

/** Writes a file of random bytes, and waits for the disk, whose write-back would disturb a round. */
export async function writeFile(path: string, size: number): Promise<void> {
  const block = new Uint8Array(2 ** 20).map(() => Math.random() * 256);
  using file = await Deno.create(path);
  for (let left = size; left > 0;) left -= await file.write(block.subarray(0, left));
  await file.sync();
}

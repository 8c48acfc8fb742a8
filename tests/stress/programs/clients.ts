// The loads, in a process that holds nothing else.

import { obey } from "./vitals.ts";
import type { RpcError, WaitOptions } from "../../../mod.ts";
import { seeded } from "../../helpers.ts";
import { addressOf, type Client, CLIENTS, type Kind, type Ports } from "./operations.ts";
import { isRefused } from "./payloads.ts";

const SESSIONS_AT_ONCE = 12;
const IN_FLIGHT = 24;

/** Short enough for the proxy's longest stalls to outlast. */
const IMPATIENT = { "spark.rpc.io.connectionTimeout": "3s", "spark.flintwire.pingInterval": "1s" };

const inParallel = (count: number, task: () => Promise<void>) =>
  Promise.all(Array.from({ length: count }, task));

/** The name of an error that the manual allows for this operation, or else nothing. */
function excuse(error: unknown, id: number, { signal, timeoutMs }: WaitOptions) {
  const { name, message, code, data } = error as Error & Pick<RpcError, "code" | "data">;
  if (name === "ConnectionError" || (name === "JobError" && code === "disconnected")) return "lost";
  if (name === "RpcError" && code === "refused" && data === id) return "refused";
  if (name === "TimeoutError" && timeoutMs) return "timed out";
  if (signal?.aborted && (error === signal.reason || code === "cancelled")) return "cancelled";
  // A peer that hangs up in the job protocol's handshake cannot be told from one that refuses.
  if (name === "AuthenticationError" && /hung up/.test(message)) return "lost";
}

/** Runs the operations from `first` up to `end`, and saves which of them had their answer. */
async function mixed(
  { ports, first, end, log, answeredPath }: {
    ports: Ports;
    first: number;
    end: number;
    log: string;
    answeredPath: string;
  },
) {
  const random = seeded(first);
  const answered = new Uint8Array(end);
  const counts: Record<string, number> = {};
  const count = (key: string) => counts[key] = (counts[key] ?? 0) + 1;
  const faults: string[] = [];
  let next = first;

  async function perform({ operations }: Client, carrier: string) {
    const id = next++;
    const draw = seeded(id);
    const names = Object.keys(operations);
    const name = names[draw(1 << 20) % names.length];
    const [whim, afterMs] = [draw(100), draw(8)];
    const controller = whim === 0 ? new AbortController() : undefined;
    const timer = controller && setTimeout(() => controller.abort(), afterMs);
    const options = { signal: controller?.signal, timeoutMs: whim === 1 ? 1 + afterMs : undefined };
    try {
      await operations[name](id, options);
      answered[id] = 1;
      count(`${name} by ${carrier}`);
      count("answered");
    } catch (error) {
      const why = excuse(error, id, options);
      if (why) count(why);
      else if (faults.length < 5) {
        faults.push(`${name} ${id} by ${carrier}: ${Deno.inspect(error)}`);
      }
    } finally {
      clearTimeout(timer);
      count("ended");
    }
  }

  let sessions = 0;
  await inParallel(SESSIONS_AT_ONCE, async () => {
    while (next < end) {
      const kind = Object.keys(CLIENTS)[sessions % 3] as Kind;
      const carrier = sessions++ % 2 ? "ws" : "tcp";
      const client = await CLIENTS[kind](addressOf(ports[kind], carrier), { conf: IMPATIENT, log });
      let left = (kind === "driver" ? 50 : 1000) * (1 + random(3));
      await inParallel(IN_FLIGHT, async () => {
        while (left-- > 0 && next < end) await perform(client, carrier);
      });
      await client.close();
    }
  });
  Deno.writeFileSync(answeredPath, answered);
  return { counts, faults };
}

let crowd: Client[] = [];
let lastId = 0;

/** Every operation of a client, once. */
async function exercise({ operations }: Client) {
  for (const operation of Object.values(operations)) {
    await operation(isRefused(++lastId) ? ++lastId : lastId, {});
  }
}

/** Opens connections, a fifth of them WebSockets, and keeps them. */
async function gather({ ports, count }: { ports: Ports; count: number }) {
  await inParallel(100, async () => {
    for (let i; (i = count--) > 0;) {
      const kind = i % 21 === 0 ? "driver" : i % 2 ? "transport" : "endpoints";
      const client = await CLIENTS[kind](addressOf(ports[kind], i % 5 ? "tcp" : "ws"), {});
      crowd.push(client);
      await exercise(client);
    }
  });
}

await obey({
  mixed,
  gather,
  connections: () => crowd.length,
  exerciseAll: () => Promise.all(crowd.map(exercise)).then(({ length }) => length),
  async disperse() {
    await Promise.all(crowd.map((client) => client.close()));
    crowd = [];
  },
});

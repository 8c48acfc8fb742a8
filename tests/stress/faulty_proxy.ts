import { writeAll } from "../../transport/carriers/tcp.ts";
import { seeded, sleep } from "../helpers.ts";

/** Passes TCP on, and at seeded offsets of each connection cuts it, stalls it or dribbles. */
export class FaultyProxy {
  readonly faults = { cuts: 0, stalls: 0, longStalls: 0, dribbles: 0 };
  readonly #listeners: Deno.Listener[] = [];
  readonly #links = new Set<Promise<void>>();
  #seed = 0;

  /** Gives a port that leads to `port`. */
  before(port: number) {
    const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    this.#listeners.push(listener);
    (async () => {
      for await (const near of listener) {
        const link: Promise<void> = this.#link(near, port).finally(() => this.#links.delete(link));
        this.#links.add(link);
      }
    })();
    return listener.addr.port;
  }

  async [Symbol.asyncDispose]() {
    for (const listener of this.#listeners) listener.close();
    await Promise.all(this.#links);
  }

  async #link(accepted: Deno.TcpConn, port: number) {
    using near = accepted;
    using far = await Deno.connect({ hostname: "127.0.0.1", port }).catch(() => undefined);
    if (!far) return;
    const cut = () => [near, far].forEach((socket) => socket[Symbol.dispose]());
    await Promise.all([this.#pump(near, far).catch(cut), this.#pump(far, near).catch(cut)]);
  }

  async #pump(from: Deno.TcpConn, to: Deno.TcpConn) {
    const random = seeded(this.#seed++);
    const buffer = new Uint8Array(64 * 1024);
    // One in eight meets its first fault in the handshake.
    let untilFault = random(random(8) === 0 ? 300 : 200_000);
    to.setNoDelay(true);
    for (let count; (count = await from.read(buffer)) !== null;) {
      for (let unsent = buffer.subarray(0, count); unsent.length > 0;) {
        const length = Math.min(untilFault, unsent.length);
        await writeAll(to, unsent.subarray(0, length));
        unsent = unsent.subarray(length);
        if ((untilFault -= length) > 0) continue;
        unsent = await this.#misbehave(random, to, unsent);
        untilFault = random(200_000);
      }
    }
    await to.closeWrite();
  }

  /** Gives what is still to be sent. */
  async #misbehave(
    random: ReturnType<typeof seeded>,
    to: Deno.TcpConn,
    unsent: Uint8Array<ArrayBuffer>,
  ) {
    const draw = random(100);
    if (draw < 10) {
      this.faults.cuts++;
      throw new Error("Cut");
    }
    if (draw < 40) {
      this.faults[draw === 10 ? "longStalls" : "stalls"]++;
      await sleep(draw === 10 ? 3500 : random(50));
      return unsent;
    }
    this.faults.dribbles++;
    for (let drop = 0; drop < 24 && unsent.length > 0; drop++) {
      unsent = unsent.subarray(await to.write(unsent.subarray(0, 1 + random(4))));
      await sleep(0);
    }
    return unsent;
  }
}

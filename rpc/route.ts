import { ignore, sleepUntil, type WaitOptions, within } from "../transport/waiting.ts";
import type { Session } from "./session.ts";

/** How to reach a peer again. */
interface Redial {
  /** Aborts when the environment closes. */
  readonly signal: AbortSignal;
  /** Whether to dial again at once, rather than on the next call. */
  isEager(): boolean;
}

const FIRST_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 5000;

/** The way to one peer: its connection, and with `redial` the next one after that. */
export class Route {
  readonly #open: () => Promise<Session>;
  readonly #redial: Redial | undefined;
  #session: Session | undefined;
  #opening: Promise<Session> | undefined;
  #waiting = 0;
  #backoffMs = 0;
  #notBefore = 0;
  #hasConnected = false;

  constructor(open: () => Promise<Session>, redial?: Redial) {
    this.#open = open;
    this.#redial = redial;
  }

  /**
   * Runs `use` once, on a live connection. If there is none, it waits out the backoff and one
   * dial, and fails if that does. Uses run in the order in which they were asked for.
   */
  use<T>(
    options: WaitOptions,
    use: (session: Session, options: WaitOptions) => Promise<T>,
  ): Promise<T> {
    const session = this.#session;
    const isLive = session &&
      (session.client.isActive || !this.#redial || this.#redial.signal.aborted);
    if (isLive && this.#waiting === 0) return use(session, options);

    const start = performance.now();
    this.#waiting++;
    return within("Connecting", options, () => this.#connect()).then((session) => {
      this.#waiting--;
      const timeoutMs = options.timeoutMs &&
        Math.max(1, Math.round(options.timeoutMs - (performance.now() - start)));
      return use(session, { signal: options.signal, timeoutMs });
    }, (error) => {
      this.#waiting--;
      throw error;
    });
  }

  #connect(): Promise<Session> {
    if (this.#session?.client.isActive) return Promise.resolve(this.#session);
    return this.#opening ??= this.#dial().finally(() => this.#opening = undefined);
  }

  async #dial(): Promise<Session> {
    this.#redial?.signal.throwIfAborted();
    if (this.#redial && performance.now() < this.#notBefore) {
      await sleepUntil(this.#notBefore, this.#redial.signal);
    }
    try {
      const session = this.#session = await this.#open();
      const openedAt = performance.now();
      this.#hasConnected = true;
      session.client.closed.then(() => {
        // A peer that accepts and then drops us at once is backed off from too.
        if (performance.now() > openedAt + MAX_BACKOFF_MS) this.#backoffMs = 0;
        this.#backOff();
      });
      return session;
    } catch (error) {
      this.#backOff();
      throw error;
    }
  }

  #backOff(): void {
    this.#notBefore = performance.now() + this.#backoffMs * (0.5 + Math.random() / 2);
    this.#backoffMs = Math.min(Math.max(2 * this.#backoffMs, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
    if (!this.#hasConnected || !this.#redial?.isEager() || this.#redial.signal.aborted) return;
    Promise.resolve(this.#opening).catch(ignore).then(() => this.#connect()).catch(ignore);
  }
}

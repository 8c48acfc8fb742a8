import type { HostPort } from "../carriers/address.ts";
import type { Carrier } from "../carriers/carrier.ts";
import type { ListenOptions } from "../carriers/listener.ts";
import type { Awaitable } from "../waiting.ts";

/** A name that ends in `_total` is a counter, and any other a gauge. */
export type Metric = readonly [name: string, help: string, value: number];

/** One thread's part of a server. */
export interface Thread<News = never> {
  /** Called once, and before `accept`. Gives the address that it has got. */
  listen(where: ListenOptions): Promise<Required<HostPort>>;
  /** Takes a client that has come through another port. */
  accept(carrier: Carrier): void;
  metrics(): Awaitable<readonly Metric[]>;
  /** Takes in a change to what all threads have in common. */
  hear?(news: News): Awaitable<void>;
  /** Stops listening, and lets the calls under way finish. */
  close(): Promise<void>;
}

/** Has the main thread do what only one may. */
export type Ask<Request> = (request: Request) => Promise<void>;

/** Makes a thread's part ready to listen. What goes in and out must survive a structured clone. */
export type Prepare<Setup, News = never, Request = never> = (
  setup: Setup,
  ask: Ask<Request>,
) => Awaitable<Thread<News>>;

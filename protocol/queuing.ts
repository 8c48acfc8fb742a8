/**
 * Room for one chunk more than a writer that awaits each will ever use. The default has room for
 * exactly one, so backpressure turns on and off for every chunk, at the cost of several promises.
 */
export const UNHURRIED: QueuingStrategy = { highWaterMark: 2 };

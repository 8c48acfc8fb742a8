// Defaults that a client with no settings shares with those that have some.

export const NETWORK_TIMEOUT_MS = 120_000;
export const PING_INTERVAL_MS = 20_000;
export const MAX_FRAME_BYTES = 2 ** 28;

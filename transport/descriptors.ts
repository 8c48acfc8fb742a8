// Idle peers must not hold every descriptor: a newcomer needs one, and so does each file that is
// served and each executor that is started. `Deno.serve` even ends when it finds none.

import { holds, PERMISSION_NAMES } from "./permissions.ts";

/** A connection that could give up its descriptor. */
export interface Tenant {
  /** Whether its peer has yet to send a whole message. */
  readonly isMute: boolean;
  /** When it was last of use, or `Infinity` if a handler is at work for it. */
  readonly quietSince: number;
  evict(): void;
}

/** The share of the process's descriptors that is kept free, and the most that this comes to. */
const RESERVED_SHARE = 1 / 8;
const MAX_RESERVED = 1024;

/** A connection that has spoken is in use until it has been quiet for this long. */
const MIN_QUIET_MS = 1000;
/** `accept` fails as soon as a newcomer has taken the last descriptor, which must not cost it that. */
const TIME_TO_SPEAK_MS = 50;
/**
 * Deno frees a socket only after a turn of the event loop, which a burst of arrivals puts off. So
 * just after dropping a mute flood the count is too high, and no reason to drop anyone else.
 */
const TIME_TO_LEAVE_MS = 20;

/** Those of every server, since descriptors belong to the process. */
const tenants = /* @__PURE__ */ new Set<Tenant>();
let lastMuteFlood = -Infinity;
let arrivalsToCount = 0;
let knownLimit: number | undefined;

export function addTenant(tenant: Tenant): void {
  tenants.add(tenant);
}

export function removeTenant(tenant: Tenant): void {
  tenants.delete(tenant);
}

export function isShortage(error: unknown): boolean {
  return /Too many open files/.test(`${error}`);
}

/** If `error` says that descriptors have run out, frees some. Tells whether it has. */
export function makeRoomAfter(error: unknown): boolean {
  return isShortage(error) && evict(reserveOf(tenants.size), MIN_QUIET_MS, TIME_TO_SPEAK_MS) > 0;
}

/** Call it for each new connection. It counts more often the fewer descriptors are left. */
export function keepReserve(): void {
  if (--arrivalsToCount >= 0) return;
  const limit = knownLimit ??= readLimit();
  if (limit === Infinity) return void (arrivalsToCount = Infinity);
  const reserved = reserveOf(limit);
  const free = limit - countOpen(limit);
  const freed = free < reserved ? evict(reserved - free, MIN_QUIET_MS) : 0;
  // A flood can be so quick that none of it has been quiet for long.
  if (free + freed < reserved / 2) evict(reserved / 2 - free - freed, 0);
  // Under TLS an arrival takes three, and other threads have arrivals too.
  arrivalsToCount = Math.max(free, reserved) / 16;
}

function reserveOf(count: number): number {
  return Math.min(Math.ceil(count * RESERVED_SHARE), MAX_RESERVED);
}

/** Only Linux tells, and Deno passes that on only with every permission. */
function readLimit(): number {
  try {
    const hasAll = PERMISSION_NAMES.every((name) => holds(name));
    const limits = hasAll ? Deno.readTextFileSync("/proc/self/limits") : "";
    return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Infinity);
  } catch {
    return Infinity;
  }
}

function countOpen(limit: number): number {
  try {
    // Since Linux 6.2 the size is the count.
    return Deno.statSync("/proc/self/fd").size || [...Deno.readDirSync("/proc/self/fd")].length;
  } catch {
    return limit; // Listing them takes one.
  }
}

/**
 * The longest quiet go first, and mute ones before others. A mute one that has only just come may
 * be about to speak, so it goes only if it is one of a flood.
 */
function evict(wanted: number, minQuietMs: number, minMuteMs = 0): number {
  const now = performance.now();
  const all = Array.from(tenants, (tenant) => ({ tenant, quietMs: now - tenant.quietSince }))
    .sort((a, b) => a.quietMs - b.quietMs || 0);
  const mute = all.filter(({ tenant }) => tenant.isMute);
  const idle = all.filter(({ tenant, quietMs }) => !tenant.isMute && quietMs >= minQuietMs);
  for (let count = 0; count < wanted; count++) {
    const oldestMs = mute.at(-1)?.quietMs ?? 0;
    const isFlood = mute.length > tenants.size / 2 && oldestMs < Infinity;
    if (isFlood) lastMuteFlood = now;
    const isMutesTurn = isFlood || oldestMs >= MIN_QUIET_MS;
    if (!isMutesTurn && now - lastMuteFlood < TIME_TO_LEAVE_MS) return count;
    const victim = (isMutesTurn ? mute : idle).pop();
    if (!victim || victim.quietMs < minMuteMs) return count;
    tenants.delete(victim.tenant);
    victim.tenant.evict();
  }
  return wanted;
}

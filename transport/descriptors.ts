// Idle peers must not hold every descriptor: a newcomer needs one, and so does each file that is
// served and each executor that is started. `Deno.serve` even ends when it finds none.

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

const PERMISSIONS = ["read", "write", "net", "env", "sys", "run", "ffi", "import"] as const;

/** Those of every server, since descriptors belong to the process. */
const tenants = /* @__PURE__ */ new Set<Tenant>();
let arrivalsToCount = 0;
let knownLimit: number | undefined;

/** Notes a new connection, and makes room if it is one too many. */
export function addTenant(tenant: Tenant): void {
  if (--arrivalsToCount < 0) keepReserve();
  tenants.add(tenant);
}

export function removeTenant(tenant: Tenant): void {
  tenants.delete(tenant);
}

/** If `error` says that descriptors have run out, frees some. Tells whether it has. */
export function makeRoomAfter(error: unknown): boolean {
  if (!/Too many open files/.test(`${error}`)) return false;
  return evict(Math.min(Math.ceil(tenants.size * RESERVED_SHARE), MAX_RESERVED)) > 0;
}

/** Counting takes time, so it is done more often the fewer descriptors are left. */
function keepReserve(): void {
  const limit = knownLimit ??= readLimit();
  if (limit === Infinity) return void (arrivalsToCount = Infinity);
  const reserved = Math.min(limit * RESERVED_SHARE, MAX_RESERVED);
  const free = limit - countOpen(limit);
  if (free < reserved) evict(Math.ceil(reserved - free));
  // Under TLS an arrival takes three, and other threads have arrivals too.
  arrivalsToCount = Math.max(free, reserved) / 16;
}

/** Only Linux tells, and Deno passes that on only with every permission. */
function readLimit(): number {
  try {
    const hasAll = PERMISSIONS.every((name) =>
      Deno.permissions.querySync({ name }).state === "granted"
    );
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
 * The longest quiet go first. The larger group pays, so that a flood of mute peers displaces
 * neither an idle client nor, with a flood of idle ones, a newcomer that is about to speak.
 */
function evict(wanted: number): number {
  const latest = performance.now() - MIN_QUIET_MS;
  const newestFirst = [...tenants].sort((a, b) => b.quietSince - a.quietSince || 0);
  const mute = newestFirst.filter(({ isMute }) => isMute);
  const idle = newestFirst.filter(({ isMute, quietSince }) => !isMute && quietSince < latest);
  for (let count = 0; count < wanted; count++) {
    const isFlood = mute.length > tenants.size / 2;
    const victim = (isFlood || mute.at(-1)?.quietSince! < latest ? mute : idle).pop();
    if (!victim) return count;
    tenants.delete(victim);
    victim.evict();
  }
  return wanted;
}

// What a process holds. Import it first, so that it sees every timer. It needs --expose-gc.

declare const gc: () => void;

const timers = new Set();
const native = { setTimeout, setInterval, clearTimeout };
const clear = (id: number) => (timers.delete(Number(id)), native.clearTimeout(id));
Object.assign(globalThis, {
  setTimeout(run: () => void, ms: number) {
    const id = native.setTimeout(() => (timers.delete(Number(id)), run()), ms);
    timers.add(Number(id));
    return id;
  },
  setInterval(run: () => void, ms: number) {
    const id = native.setInterval(run, ms);
    timers.add(Number(id));
    return id;
  },
  clearTimeout: clear,
  clearInterval: clear,
});

const unhandled: string[] = [];
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  unhandled.push(event.reason?.stack ?? `${event.reason}`);
});

async function vitals() {
  // Deno opens a few descriptors of its own half a second after it starts.
  await new Promise((go) => native.setTimeout(go, Math.max(0, 1000 - performance.now())));
  // Finalizers run between collections.
  for (let i = 0; i < 3; i++) await new Promise((go) => native.setTimeout(() => go(gc()), 5));
  const { heapUsed, external } = Deno.memoryUsage();
  return {
    bytes: heapUsed + external,
    descriptors: [...Deno.readDirSync("/dev/fd")].length,
    timers: timers.size,
    unhandled: unhandled.slice(0, 3),
  };
}

/** Leaves the timers so far out of the count: they run for as long as the process. */
export function forgetTimers() {
  timers.clear();
}

/** Answers each line of input, `[name, ...arguments]`, with a line of JSON. */
export async function obey(commands: object) {
  let unread = "";
  for await (const text of Deno.stdin.readable.pipeThrough(new TextDecoderStream())) {
    if (!(unread += text).endsWith("\n")) continue;
    const [name, ...args] = JSON.parse(unread);
    unread = "";
    const answer = await Promise.try(Reflect.get({ vitals, ...commands }, name), ...args)
      .then((value) => ({ value }), (error) => ({ error: error.stack }));
    console.log(JSON.stringify(answer));
  }
  Deno.exit();
}

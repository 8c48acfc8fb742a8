const REDRAW_MS = 100;
const WIDTH = 24;

/** A bar on standard error. It draws nothing unless that is a terminal. */
export class ProgressBar implements Disposable {
  readonly #isShown: boolean;
  #drawnAt = -Infinity;

  constructor({ hidden = false } = {}) {
    this.#isShown = !hidden && Deno.stderr.isTerminal();
  }

  update(done: number, total: number, label: () => string): void {
    if (!this.#isShown || (done < total && performance.now() < this.#drawnAt + REDRAW_MS)) return;
    this.#drawnAt = performance.now();
    const share = total > 0 ? done / total : 0;
    const bar = "#".repeat(Math.floor(share * WIDTH)).padEnd(WIDTH, "-");
    const line = `[${bar}] ${String(Math.floor(share * 100)).padStart(3)}% ${label()}`;
    // A line that wrapped could not be drawn over.
    write(`\r${line.slice(0, (Deno.consoleSize().columns || 80) - 1)}\x1b[K`);
  }

  [Symbol.dispose](): void {
    if (this.#drawnAt > -Infinity) write("\n");
  }
}

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power]}`;
}

function write(text: string): void {
  Deno.stderr.writeSync(new TextEncoder().encode(text));
}

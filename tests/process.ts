import { TextLineStream } from "@std/streams";

export function pathOf(relativeToRoot: string): string {
  return `${import.meta.dirname}/../${relativeToRoot}`;
}

export const CLI = ["run", "-A", pathOf("cli/main.ts")];

/** Keeps the machine's own Spark settings away from what is started. */
function withCleanEnv(options: Deno.CommandOptions): Deno.CommandOptions {
  const ours = Object.entries(options.clearEnv ? {} : Deno.env.toObject())
    .filter(([name]) => !/^_?SPARK_/.test(name));
  const env = { ...Object.fromEntries(ours), NO_COLOR: "1", ...options.env };
  return { ...options, stdin: "piped", stdout: "piped", stderr: "piped", clearEnv: true, env };
}

/** A process that is spoken to in lines, and killed when its scope ends. */
export class Child implements AsyncDisposable {
  readonly process: Deno.ChildProcess;
  readonly stderr: Promise<string>;
  readonly #lines: ReadableStreamDefaultReader<string>;
  readonly #input: WritableStreamDefaultWriter<Uint8Array>;

  constructor(command: string, args: string[], options: Deno.CommandOptions = {}) {
    this.process = new Deno.Command(command, { ...withCleanEnv(options), args }).spawn();
    this.stderr = new Response(this.process.stderr).text();
    this.#input = this.process.stdin.getWriter();
    this.#lines = this.process.stdout.pipeThrough(new TextDecoderStream())
      .pipeThrough(new TextLineStream()).getReader();
  }

  async line(): Promise<string> {
    const { value } = await this.#lines.read();
    if (value === undefined) throw new Error(`The process ended early:\n${await this.stderr}`);
    return value;
  }

  /** The port in the next line, where servers print it last but for their threads. */
  async port(): Promise<number> {
    return Number(/\d+(?=$| with \d+ thread)/.exec(await this.line())![0]);
  }

  async ask(line: string): Promise<string> {
    await this.#input.write(new TextEncoder().encode(`${line}\n`));
    return await this.line();
  }

  /** Linux only. */
  peakMemoryBytes(): number {
    const status = Deno.readTextFileSync(`/proc/${this.process.pid}/status`);
    return Number(/VmHWM:\s*(\d+)/.exec(status)![1]) * 1024;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#input.close().catch(() => {});
    try {
      this.process.kill("SIGKILL");
    } catch {
      // It has exited by itself.
    }
    await Promise.all([this.process.status, this.stderr, this.#lines.cancel()]);
  }
}

/** Runs a process to its end. */
export async function run(
  command: string,
  args: string[],
  { input, ...options }: Deno.CommandOptions & { input?: Uint8Array } = {},
) {
  const child = new Deno.Command(command, { ...withCleanEnv(options), args }).spawn();
  const fed = ReadableStream.from(input ? [input] : []).pipeTo(child.stdin).catch(() => {});
  const [{ code, stdout, stderr }] = await Promise.all([child.output(), fed]);
  const decoder = new TextDecoder();
  return { code, bytes: stdout, stdout: decoder.decode(stdout), stderr: decoder.decode(stderr) };
}

/** Runs a process that must succeed, and gives its output. */
export async function check(command: string, args: string[], options?: Deno.CommandOptions) {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

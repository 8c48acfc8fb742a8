/** A command line that cannot be run. It exits with 2. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}

export interface Option {
  /** How the help names its value. Without one, the option is a flag. */
  readonly value?: string;
  readonly short?: string;
  readonly help: string;
}

export interface Command {
  /** The operands, as the help shows them. Those in brackets may be left out. */
  readonly operands: string;
  readonly description: string;
  readonly options: Readonly<Record<string, Option>>;
  /** `stop` aborts on SIGINT and SIGTERM. */
  run(args: Arguments, stop: AbortSignal): Promise<void>;
}

/** A command's operands and options, checked against its table. */
export class Arguments {
  readonly operands: string[] = [];
  readonly #values = new Map<string, string[]>();

  constructor(command: Command, words: readonly string[]) {
    for (const rest = [...words]; rest.length > 0;) {
      const word = rest.shift()!;
      if (word === "--") this.operands.push(...rest.splice(0));
      else if (/^-[^\d]/.test(word)) this.#takeOption(command, word, rest);
      else this.operands.push(word);
    }
    const expected = command.operands.split(" ").filter(Boolean);
    const missing = expected[this.operands.length];
    if (missing && !missing.startsWith("[")) throw new UsageError(`${missing} is missing`);
    if (this.operands.length > expected.length && !expected.at(-1)?.includes("...")) {
      throw new UsageError(`expected ${command.operands || "options only"}, but there is more`);
    }
  }

  has(name: string): boolean {
    return this.#values.has(name);
  }

  /** Every value of an option that may repeat. */
  all(name: string): readonly string[] {
    return this.#values.get(name) ?? [];
  }

  get(name: string): string | undefined {
    if (this.all(name).length > 1) throw new UsageError(`--${name} is given more than once`);
    return this.all(name)[0];
  }

  /** The value as `parse` reads it. */
  parsed<T>(name: string, parse: (text: string) => T): T | undefined {
    const text = this.get(name);
    return text === undefined ? undefined : asUsage(() => parse(text), `--${name} ${text}: `);
  }

  #takeOption({ options }: Command, word: string, rest: string[]): void {
    const [, spelling, inline] = /^([^=]*)(?:=(.*))?$/s.exec(word)!;
    const [name, option] = Object.entries(options)
      .find(([name, { short }]) => spelling === `--${name}` || spelling === short) ?? [];
    if (!name || !option) throw new UsageError(`there is no option ${spelling}`);
    if (!option.value && inline !== undefined) throw new UsageError(`${spelling} takes no value`);
    const value = option.value ? inline ?? rest.shift() : "";
    if (option.value && !value) throw new UsageError(`${spelling} needs ${option.value}`);
    this.#values.set(name, [...this.all(name), value!]);
  }
}

/** Runs a step whose failure is the command line's fault. */
export function asUsage<T>(step: () => T, prefix = ""): T {
  try {
    return step();
  } catch (cause) {
    throw new UsageError(prefix + (cause as Error).message, { cause });
  }
}

export function helpFor(name: string, { operands, description, options }: Command): string {
  const rows = Object.entries(options).map(([name, { short, value, help }]): [string, string] => [
    [short && `${short},`, `--${name}`, value].filter(Boolean).join(" "),
    help,
  ]);
  const usage = ["Usage: flintwire", name, operands, "[OPTIONS]"].filter(Boolean).join(" ");
  return `${usage}\n\n${description}\n\n${columns(rows)}`;
}

export function columns(rows: readonly (readonly [string, string])[]): string {
  const width = Math.max(...rows.map(([left]) => left.length));
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`).join("\n");
}

import { ProtocolError } from "../../protocol/protocol_error.ts";
import { withoutStack } from "../../transport/errors.ts";
import { checkWaitOptions, ignore, within } from "../../transport/waiting.ts";
import { JobError } from "../job_error.ts";
import { callBridge, defineBridge } from "./sql_bridge.ts";
import { encodeParameters, readSchema } from "./sql_values.ts";
import type { SqlColumn, SqlParameters, SqlValue } from "./sql_values.ts";
import type { StatementOptions, Statements } from "./statements.ts";

/** Options of a SQL statement. */
export interface SqlOptions extends StatementOptions {
  /** Spark binds these as values. They never become part of the text. */
  params?: SqlParameters;
}

/** A result, or one page of it. Rows are arrays, because columns may share a name. */
export interface SqlResult {
  /** The columns, in order. */
  readonly schema: readonly SqlColumn[];
  /** Each has one value for each column. */
  readonly rows: SqlValue[][];
}

/** Runs SQL through the bridge, which it defines on the driver at first use. */
export class SqlRunner {
  readonly #statements: Statements;
  /** Other clients of the driver have bridges of their own. */
  readonly #name = `flintwire_${crypto.getRandomValues(new Uint8Array(6)).toHex()}`;
  #defined: Promise<unknown> | undefined;

  constructor(statements: Statements) {
    this.#statements = statements;
  }

  /** Yields at least one page. With `isLazy`, Spark computes rows as they are needed. */
  async *pages(sql: string, options: SqlOptions, isLazy: boolean): AsyncGenerator<SqlResult> {
    if (typeof sql !== "string") throw new TypeError(`Cannot run a ${typeof sql} as SQL`);
    checkWaitOptions(options);
    const cursor = crypto.randomUUID();
    let request: object = { cursor, sql, params: encodeParameters(options.params ?? []), isLazy };
    let reader: ReturnType<typeof readSchema> | undefined;
    let partial = "";
    let isOpen = true;
    try {
      for (; isOpen; request = { cursor }) {
        const [, page] = (await this.#call(request, options)).split(cursor);
        if (!page) throw new ProtocolError("Cannot read the result: the driver printed no page");
        isOpen = page[0] === "+";
        if (page[0] === "!") throw toSqlError(page.slice(1));
        const lines = page.slice(1).split("\n");
        lines[0] = partial + lines[0];
        partial = lines.pop()!;
        if (lines.length === 0) continue;
        reader ??= readSchema(lines.shift()!);
        yield { schema: reader.schema, rows: lines.map(reader.readRow) };
      }
    } finally {
      if (isOpen) this.#call({ cursor, close: true }, {}).catch(ignore);
    }
  }

  #call(request: object, options: StatementOptions): Promise<string> {
    return within("The statement", options, async (signal) => {
      // No caller's signal may cancel what all of them need.
      this.#defined ??= this.#statements.run("spark", defineBridge(this.#name), {})
        .catch((error) => {
          this.#defined = undefined;
          throw error;
        });
      await this.#defined;
      const code = callBridge(this.#name, request);
      return (await this.#statements.run("spark", code, { ...options, signal, timeoutMs: 0 })).text;
    });
  }
}

function toSqlError(json: string): JobError {
  const [message, remoteStack, errorClass, sqlState] = JSON.parse(json);
  return new JobError(withoutStack(message).trim(), {
    code: errorClass ?? undefined,
    data: sqlState ? { sqlState } : undefined,
    remoteStack,
  });
}

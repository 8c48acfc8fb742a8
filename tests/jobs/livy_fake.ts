// Plays Livy's ReplDriver. Run as a program, it stands in for spark-submit too.

import { JobConf } from "../../conf/job_conf.ts";
import { parseProperties } from "../../conf/properties.ts";
import { acceptJobPeer, dialJobPeer, type JobCredentials } from "../../jobs/job_handshake.ts";
import type { JobRpc } from "../../jobs/job_rpc.ts";
import { livyKryo } from "../../jobs/livy/statements.ts";
import { TcpListener } from "../../transport/carriers/listener.ts";
import { ignore } from "../../transport/waiting.ts";

export interface FakeStatement {
  readonly code: string;
  readonly codeType: string;
  state: string;
  output: string | null;
  progress: number;
  /** What the bridge was asked, if this is a call of it. */
  readonly request?: { cursor: string; sql?: string; params?: unknown; close?: true };
}

const OPTIONS = { conf: new JobConf({}, "livy"), kryo: livyKryo(), onError: ignore };

export const printed = (text: string) =>
  JSON.stringify({ status: "ok", data: { "text/plain": text } });

/** The bridge's lines for columns of `[name, type, type as JSON]`. */
export function resultText(columns: [string, string, unknown][], rows: unknown[][]): string {
  const schema = columns.map(([name, type, json]) => [name, type, true, JSON.stringify(json)]);
  return [schema, ...rows].map((line) => `${JSON.stringify(line)}\n`).join("");
}

export class FakeDriver implements AsyncDisposable {
  readonly statements: FakeStatement[] = [];
  readonly clients: JobRpc[] = [];
  readonly ended = Promise.withResolvers<void>();
  /** The pages of each SQL text. Any other SQL runs until it is cancelled. */
  readonly results = new Map<string, string[]>();
  /** The output of PySpark and Scala. Without one, a statement runs until it is finished. */
  answer: (code: string) => string | undefined = () => undefined;
  state = "idle";
  polls = 0;
  readonly #cursors = new Map<string, string[] | undefined>();
  readonly #listener: TcpListener;

  constructor(readonly credentials: JobCredentials = { clientId: "me", secret: "hunter22" }) {
    const secretOf = (id: string) => id === credentials.clientId ? credentials.secret : undefined;
    const dispatcher = {
      ReplJobRequest: ({ code, codeType }: FakeStatement) => this.#take(code, codeType),
      GetReplJobResults: ({ from }: { from: number }) => this.#describe(from),
      CancelReplJobRequest: ({ id }: { id: number }) => {
        if (this.statements[id].state === "Running") this.finish(id, null, "Cancelled");
      },
      EndSession: (_: unknown, rpc: JobRpc) => (this.ended.resolve(), rpc.destroy()),
    };
    this.#listener = new TcpListener({
      onError: ignore,
      onCarrier: (carrier) =>
        acceptJobPeer(carrier, secretOf, { ...OPTIONS, dispatcher }).then((rpc) => {
          this.clients.push(rpc);
          rpc.notify({ $: "ReplState", state: this.state });
        }, ignore),
    });
  }

  get port(): number {
    return this.#listener.port;
  }

  announce(state: string): void {
    for (const rpc of this.clients) rpc.notify({ $: "ReplState", state });
  }

  finish(id: number, output: string | null, state = "Available"): void {
    this.announce("idle");
    Object.assign(this.statements[id], { output, state, progress: 1 });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const rpc of this.clients) rpc.destroy();
    await Promise.all([this.#listener.close(), ...this.clients.map((rpc) => rpc.closed)]);
  }

  #take(code: string, codeType: string): number {
    const base64 = /^flintwire_\w+\(("[\w+/=]+"(, )?)+\)$/.test(code) &&
      code.replace(/^\w+|[(", )]/g, "");
    const request = base64
      ? JSON.parse(new TextDecoder().decode(Uint8Array.fromBase64(base64)))
      : undefined;
    const statement = { code, codeType, request, state: "Running", output: null, progress: 0 };
    const id = this.statements.push(statement) - 1;
    const output = code.startsWith("object flintwire_")
      ? printed("defined")
      : request
      ? this.#page(request)
      : this.answer(code);
    if (output !== undefined) this.finish(id, output);
    return id;
  }

  #page({ cursor, sql, close }: NonNullable<FakeStatement["request"]>): string | undefined {
    if (close) return printed("");
    if (sql !== undefined) this.#cursors.set(cursor, this.results.get(sql)?.slice());
    const page = this.#cursors.get(cursor)?.shift();
    return page && printed(`a warning\n${cursor}${page}${cursor}\n`);
  }

  #describe(id: number) {
    this.polls++;
    const value = this.statements.slice(id, id + 1).map(({ state, ...fields }) => ({
      ...fields,
      $: "Statement",
      id,
      started: 0n,
      completed: 0n,
      state: { $: "AtomicReference", value: { $: "StatementState", value: state } },
    }));
    const statements = { $: "[Lorg.apache.livy.rsc.driver.Statement;", value };
    return { $: "ReplJobResults", statements };
  }
}

if (import.meta.main) {
  const file = Deno.args[1];
  const settings = parseProperties(Deno.readTextFileSync(file));
  const launch = { settings, args: Deno.args, pid: Deno.pid, mode: Deno.statSync(file).mode! };
  const livy = (key: string) => settings[`spark.__livy__.livy.rsc.${key}`];
  const credentials = { clientId: livy("client.auth.id"), secret: livy("client.auth.secret") };
  const driver = new FakeDriver(credentials);
  driver.state = settings["spark.fake.state"] ?? "idle";
  driver.answer = (code) => code === "die" ? Deno.exit(52) : printed(JSON.stringify(launch));
  console.log(`pid ${Deno.pid} has the secret ${credentials.secret}`);
  const launcher = { hostname: livy("launcher.address"), port: Number(livy("launcher.port")) };
  const rpc = await dialJobPeer(launcher, credentials, { ...OPTIONS, dispatcher: {} });
  await rpc.call({ $: "RemoteDriverAddress", host: "unused.invalid", port: driver.port });
  await rpc.close();
  if (driver.state !== "error") await driver.ended.promise;
  Deno.exit(driver.state === "error" ? 1 : 0);
}

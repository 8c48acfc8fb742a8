import { messageOf, RpcError, withoutStack } from "../transport/errors.ts";
import { decodeFailure, encodeFailure } from "../transport/failures.ts";

/** Options of {@linkcode JobError}. */
export interface JobErrorOptions extends ErrorOptions {
  /** A short name that callers can test for. */
  code?: string;
  /** Details for the caller. */
  data?: unknown;
  /** The error with its stack, as the far side printed it. */
  remoteStack?: string;
}

/** Why a job or a statement did not succeed. */
export class JobError extends Error {
  /** Tells it from other errors where `instanceof` cannot, as across bundles. */
  override readonly name = "JobError";
  /** That of an `RpcError` that the job threw, or one of the driver's, such as `cancelled`. */
  readonly code: string | undefined;
  /** That of an `RpcError` that the job threw. */
  readonly data: unknown;
  /** The error with its stack, as the far side printed it. */
  readonly remoteStack: string | undefined;

  /** The message is the first line or lines of the failure, without its stack. */
  constructor(message: string, options: JobErrorOptions = {}) {
    super(message, options);
    this.code = options.code;
    this.data = options.data;
    this.remoteStack = options.remoteStack;
  }
}

const MAX_TEXT_LENGTH = 64 * 1024;

/** The text of a `JobResult`'s error. A job's submitter gets all of it, stack and causes too. */
export function describeJobError(error: unknown): string {
  const { code, data } = error instanceof RpcError || error instanceof JobError
    ? error
    : NO_DETAILS;
  const text = traceOf(error, 0).slice(0, MAX_TEXT_LENGTH);
  try {
    const whole = encodeFailure(new RpcError(text, { code, data }));
    if (whole.length <= 2 * MAX_TEXT_LENGTH) return whole;
  } catch {
    // The data is not JSON. The error matters more.
  }
  return encodeFailure(new RpcError(text, { code }));
}

const NO_DETAILS = { code: undefined, data: undefined };

function traceOf(error: unknown, depth: number): string {
  if (error instanceof JobError) return error.remoteStack ?? error.message;
  if (!(error instanceof Error)) {
    return typeof error === "object" ? Deno.inspect(error) : messageOf(error);
  }
  const frames = /\n[ \t]+at [^]*/.exec(error.stack ?? "")?.[0] ?? "";
  const cause = error.cause && depth < 4 ? `\nCaused by: ${traceOf(error.cause, depth + 1)}` : "";
  return `${error.name}: ${error.message}${frames}${cause}`;
}

/** Reads such a text, or a JVM's stack trace, or the `RpcError` that either arrived as. */
export function toJobError(failure: string | RpcError): JobError {
  const { message, code, data } = typeof failure === "string" ? decodeFailure(failure) : failure;
  return new JobError(withoutStack(message), { code, data, remoteStack: message });
}

import { parseExactJson } from "../protocol/exact_json.ts";
import { asUsage } from "./command.ts";

interface RawJson {
  rawJSON(text: string): unknown;
}

/** Reads an operand. A whole number too large for a double becomes a bigint, not a rounded one. */
export function parseJsonOperand(text: string): unknown {
  return asUsage(() => parseExactJson(text), `expected JSON, where text is '"quoted"': `);
}

/** JSON for any value that crosses the wire, with controls escaped so that it is safe to show. */
export function formatJson(value: unknown): string {
  const escape = (c: string) => `\\u00${c.charCodeAt(0).toString(16)}`;
  return JSON.stringify(value ?? null, toJson).replace(/[\x7f-\x9f]/g, escape);
}

function toJson(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return (JSON as JSON & RawJson).rawJSON(`${value}`);
  if (typeof value === "number" && !Number.isFinite(value)) return `${value}`;
  if (value instanceof Uint8Array) return value.toBase64();
  if (value instanceof Set) return [...value];
  if (!(value instanceof Map)) return value;
  return value.keys().every((key) => typeof key === "string")
    ? Object.fromEntries(value)
    : [...value];
}

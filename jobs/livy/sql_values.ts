/**
 * A cell. `BIGINT` is a bigint. Decimals, dates, timestamps and intervals are strings, since no
 * JavaScript number or `Date` holds them exactly. A struct is an object, or an array if two of
 * its fields share a name.
 */
export type SqlValue =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | SqlValue[]
  | Map<SqlValue, SqlValue>
  | { [field: string]: SqlValue };

/** What may be bound to a `?` or a `:name`. */
export type SqlParameter = null | boolean | number | bigint | string | Uint8Array | Date;

/** Values for `?` marks in order, or for `:name` marks by name. */
export type SqlParameters = readonly SqlParameter[] | Readonly<Record<string, SqlParameter>>;

/** One column of a result. */
export interface SqlColumn {
  /** Two columns of a result may share one. */
  readonly name: string;
  /** As Spark writes it, such as `decimal(38,18)` or `array<int>`. */
  readonly type: string;
  /** Whether Spark allows for nulls in it. */
  readonly nullable: boolean;
}

/** Spark's `DataType.json`. */
type DataType =
  | string
  | { type: "array"; elementType: DataType }
  | { type: "map"; keyType: DataType; valueType: DataType }
  | { type: "struct"; fields: { name: string; type: DataType }[] };

// deno-lint-ignore no-explicit-any
type Decoder = (json: any) => SqlValue;

/** Reads the bridge's schema line, and gives the reader of the lines that follow it. */
export function readSchema(
  line: string,
): { schema: SqlColumn[]; readRow(line: string): SqlValue[] } {
  const columns: [string, string, boolean, string][] = JSON.parse(line);
  const decoders = columns.map((column) => decoderOf(JSON.parse(column[3])));
  return {
    schema: columns.map(([name, type, nullable]) => ({ name, type, nullable })),
    readRow: (line) => decodeEach(decoders, JSON.parse(line)),
  };
}

function decodeEach(decoders: readonly Decoder[], cells: unknown[]): SqlValue[] {
  return decoders.map((decode, i) => decode(cells[i]));
}

function decoderOf(type: DataType): Decoder {
  const decode = presentDecoderOf(type);
  return (json) => json === null ? null : decode(json);
}

function presentDecoderOf(type: DataType): Decoder {
  if (type === "long") return BigInt;
  if (type === "double" || type === "float") return Number;
  if (type === "binary") return (text) => Uint8Array.fromBase64(text);
  if (typeof type === "string") return (json) => json;
  switch (type.type) {
    case "array": {
      const item = decoderOf(type.elementType);
      return (items) => items.map(item);
    }
    case "map": {
      const [key, value] = [type.keyType, type.valueType].map(decoderOf);
      return ([keys, values]: unknown[][]) =>
        new Map(keys.map((json, i) => [key(json), value(values[i])]));
    }
    case "struct": {
      const names = type.fields.map(({ name }) => name);
      const decoders = type.fields.map((field) => decoderOf(field.type));
      if (new Set(names).size < names.length) return (cells) => decodeEach(decoders, cells);
      return (cells) => Object.fromEntries(names.map((name, i) => [name, decoders[i](cells[i])]));
    }
  }
}

/** Each parameter as the bridge takes it: its type, and its text. */
export function encodeParameters(params: SqlParameters): unknown {
  if (Array.isArray(params)) return Array.from(params, (value, i) => encode(value, `${i + 1}`));
  if (![Object.prototype, null].includes(Object.getPrototypeOf(params))) {
    throw new TypeError("Cannot bind these parameters: expected an array or a plain object");
  }
  const entries = Object.entries(params);
  return Object.fromEntries(entries.map(([name, value]) => [name, encode(value, `:${name}`)]));
}

function encode(value: SqlParameter, label: string): [type: string, text: string] {
  if (value === null) return ["null", ""];
  if (typeof value === "boolean") return ["boolean", `${value}`];
  if (typeof value === "string" && value.isWellFormed()) return ["string", value];
  if (typeof value === "number") {
    if (Object.is(value, -0)) return ["double", "-0"];
    const type = value === (value | 0) ? "int" : Number.isSafeInteger(value) ? "long" : "double";
    return [type, `${value}`];
  }
  if (typeof value === "bigint") {
    return [BigInt.asIntN(64, value) === value ? "long" : "decimal", `${value}`];
  }
  if (value instanceof Uint8Array) return ["binary", value.toBase64()];
  if (value instanceof Date && !Number.isNaN(+value)) return ["timestamp", `${+value}`];
  throw new TypeError(
    `Cannot bind parameter ${label}: expected null, a boolean, a number, a bigint, ` +
      "a well-formed string, a Uint8Array or a valid Date",
  );
}

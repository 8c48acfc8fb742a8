import { trimWhere } from "./units.ts";

const ESCAPES: Readonly<Record<string, string>> = { t: "\t", n: "\n", r: "\r", f: "\f" };

/**
 * Reads a Java properties file, such as spark-defaults.conf, as Spark does, except that a
 * byte order mark is not part of the first key. Throws a `SyntaxError` that names the line.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * const text = "# timeouts\r\nspark.network.timeout\t30s\r\n";
 * assertEquals(parseProperties(text), { "spark.network.timeout": "30s" });
 * ```
 */
export function parseProperties(text: string): Record<string, string> {
  if (text.includes("\0")) {
    throw new SyntaxError("the text holds NUL characters, as UTF-16 does; save it as UTF-8");
  }
  const entries: [string, string][] = [];
  for (const [line, number] of logicalLines(text.replace(/^\uFEFF/, ""))) {
    const [head, key] = /^((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*/s.exec(line)!;
    const value = unescape(line.slice(head.length), number);
    // Spark keeps CR and LF, so that a setting can name a line separator.
    entries.push([unescape(key, number), trimWhere(value, (c) => c <= " " && !"\r\n".includes(c))]);
  }
  return Object.fromEntries(entries);
}

/** Joins continued lines and drops comments. Each comes with the number of its last line. */
function* logicalLines(text: string): Generator<[string, number]> {
  const lines = text.split(/\r\n|\r|\n/);
  let joined = "";
  for (const [index, indented] of lines.entries()) {
    const line = indented.replace(/^[ \t\f]+/, "");
    if (joined === "" && /^([#!]|$)/.test(line)) continue;
    const continues = line.replaceAll("\\\\", "").endsWith("\\");
    joined += continues ? line.slice(0, -1) : line;
    if (continues && index < lines.length - 1) continue;
    yield [joined, index + 1];
    joined = "";
  }
}

function unescape(text: string, lineNumber: number): string {
  return text.replace(/\\(u[0-9a-fA-F]{4}|.)/gs, (_, escape: string) => {
    if (escape === "u") {
      throw new SyntaxError(
        `line ${lineNumber} has \\u without four hex digits; write a backslash as \\\\`,
      );
    }
    if (escape.length > 1) return String.fromCharCode(parseInt(escape.slice(1), 16));
    return ESCAPES[escape] ?? escape;
  });
}

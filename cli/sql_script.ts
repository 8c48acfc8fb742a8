/** Raw strings, strings, quoted names, comments, and else one word or character. */
const TOKEN =
  /[rR](?:'[^']*'?|"[^"]*"?)|'(?:[^'\\]+|\\[^]?)*'?|"(?:[^"\\]+|\\[^]?)*"?|`[^`]*`?|--.*|\/\*|\w+|[^]/y;

/** Cuts SQL at its semicolons. `rest` is an unfinished statement, or empty. */
export function splitStatements(script: string): { statements: string[]; rest: string } {
  const statements: string[] = [];
  let [start, at, hasCode] = [0, 0, false];
  while (at < script.length) {
    TOKEN.lastIndex = at;
    const [token] = TOKEN.exec(script)!;
    at += token.length;
    if (token === "/*") {
      at = endOfComment(script, at);
      hasCode ||= at === Infinity;
    } else if (token === ";") {
      if (hasCode) statements.push(script.slice(start, at - 1).trim());
      [start, hasCode] = [at, false];
    } else hasCode ||= !/^(--|\s)/.test(token);
  }
  return { statements, rest: hasCode ? script.slice(start) : "" };
}

/** Spark's comments nest. */
function endOfComment(script: string, from: number): number {
  const marks = /\/\*(?!\+)|\*\//g;
  marks.lastIndex = from;
  for (let depth = 1, mark; (mark = marks.exec(script));) {
    if ((depth += mark[0] === "/*" ? 1 : -1) === 0) return marks.lastIndex;
  }
  return Infinity;
}

/** Every statement of a whole script, whose last one needs no semicolon. */
export function statementsOf(script: string): string[] {
  const { statements, rest } = splitStatements(script);
  return rest ? [...statements, rest.trim()] : statements;
}

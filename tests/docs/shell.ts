import type { Newcomer } from "../install/newcomer.ts";
import { run } from "../process.ts";

const PORT = /(?<=(?:127\.0\.0\.1|\$NODE):|port |\.ts )[1-9]\d{3,4}\b/g;

/** A server that keeps its terminal, with its start-up line in a comment below. */
const IN_FOREGROUND = /^(.*)\n# Listening on \S+(.*)$/gm;
const inBackground = 'coproc { $1; }; read -ru "$COPROC" line; [[ $line == "Listening on "*"$2" ]]';

/** Whatever the script leaves in the background ends with it, and so do their children. */
const PRELUDE = `set -e -m -o pipefail
trap 'for job in $(jobs -p); do kill -KILL -- -$job || true; done 2>/dev/null' EXIT
await_port() {
  for _ in $(seq 1200); do
    (: </dev/tcp/127.0.0.1/$1) 2>/dev/null && return
    kill -0 $! && command sleep 0.05 || break
  done
  echo "Nothing listens on $1" >&2
  return 1
}
sleep() { :; }`;

/** Runs commands as typed, but on free ports, and waiting for each server in place of `sleep`. */
export function runShell(user: Newcomer, script: string, options: Deno.CommandOptions) {
  const joined = script.replaceAll("\\\n", "").replace(IN_FOREGROUND, inBackground);
  const lines = withFreePorts(joined).split("\n").flatMap((line) => {
    if (!/ &( +#.*)?$/.test(line)) return [line];
    const named = line.match(/(?<=port )[1-9]\d*/g) ?? line.match(PORT) ?? [];
    return [line, ...named.map((port) => `await_port ${port}`)];
  });
  return run("timeout", ["300", "bash", "-c", [PRELUDE, ...lines].join("\n")], user.inApp(options));
}

function withFreePorts(script: string): string {
  using held = new DisposableStack();
  const listen = () => held.use(Deno.listen({ hostname: "127.0.0.1", port: 0 })).addr.port;
  const free = new Map(script.match(PORT)?.map((port) => [port, listen()]));
  return script.replace(PORT, (port) => `${free.get(port)}`);
}

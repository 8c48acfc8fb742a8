import { fetchSpark } from "../jobs/livy/fetch_spark.ts";
import type { Command } from "./command.ts";
import { formatBytes, ProgressBar } from "./progress_bar.ts";
import { TIMEOUT_OPTION, withTimeout } from "./settings.ts";

export const command: Command = {
  operands: "[DIR]",
  description:
    "Downloads Spark 3.5 and Livy's jars from Apache, checks their SHA-512, and prints\n" +
    "where they are. The default DIR is ~/.cache/flintwire, where sql finds them by itself.",
  options: {
    "mirror": { value: "URL", help: "A site laid out like Apache's, to use instead." },
    "livy-only": { help: "Leave out Spark, for a machine that has it." },
    ...TIMEOUT_OPTION,
  },

  async run(args, stop) {
    const { sparkHome, livyHome } = await withProgress((onProgress) =>
      fetchSpark({
        directory: args.operands[0],
        mirror: args.parsed("mirror", (text) => new URL(text)),
        livyOnly: args.has("livy-only"),
        signal: withTimeout(args, stop),
        onProgress,
      })
    );
    if (sparkHome) console.log("%s", `SPARK_HOME=${sparkHome}`);
    console.log("%s", `LIVY_HOME=${livyHome}`);
  },
};

async function withProgress<T>(
  task: (onProgress: (name: string, bytes: number, total: number) => void) => Promise<T>,
): Promise<T> {
  using bar = new ProgressBar();
  return await task((name, bytes, total) =>
    bar.update(bytes, total || Infinity, () => `${formatBytes(bytes)} of ${name}`)
  );
}

// Runs Flintwire beside its peers: [SECTION [FILTER...]] [--save]. docs/performance.md has the
// method, and is rewritten from the results.

import { HIVE, SPARK_4 } from "../tests/interop/spark.ts";
import { check, pathOf } from "../tests/process.ts";
import { benchBlocks } from "./blocks.ts";
import { benchBrowser } from "./browser.ts";
import { chartOf } from "./chart.ts";
import { benchCli, benchProbe } from "./cli.ts";
import { benchJobs, benchTasks } from "./jobs.ts";
import type { Run } from "./measure.ts";
import { cellsOf, withTable } from "./report.ts";
import { rounded, type Rows } from "./results.ts";
import { benchShuffle } from "./shuffle.ts";
import { benchThreads } from "./threads.ts";
import { benchFiles, benchGateway, benchSecurity, benchTransport } from "./transport.ts";
import { benchTyped } from "./typed.ts";

const [US, SPARK] = ["Flintwire", `Spark ${SPARK_4}`];
const SECTIONS: Record<string, [bench: (run: Run) => Promise<void>, ...sides: string[]]> = {
  transport: [benchTransport, US, SPARK],
  files: [benchFiles, US, SPARK],
  security: [benchSecurity, US, SPARK],
  typed: [benchTyped, US, "Best peer"],
  browser: [benchBrowser, US, "Cap'n Web"],
  gateway: [benchGateway, "Through the gateway", "Direct"],
  probe: [benchProbe, US, SPARK],
  cli: [benchCli, US],
  jobs: [benchJobs, US, `Hive ${HIVE.hive3}`],
  tasks: [benchTasks, US],
  shuffle: [benchShuffle, US, SPARK],
  blocks: [benchBlocks, US, SPARK],
  threads: [benchThreads, "Two", "One"],
};

const [RESULTS, PAGE, CHART] = ["bench/results.json", "docs/performance.md", "docs/performance.svg"]
  .map(pathOf);

async function runSection(name: string, filters: string[]): Promise<Rows> {
  const rows: Rows = {};
  const directory = await Deno.realPath(await Deno.makeTempDir());
  const isWanted = (work: string) =>
    filters.length === 0 || filters.some((filter) => work.includes(filter));
  try {
    await SECTIONS[name][0]({
      directory,
      wants: (...works) => works.some(isWanted),
      add: (work, row) =>
        console.log(`${name}: ${cellsOf(work, rows[work] = row).filter(Boolean).join(" | ")}`),
    });
  } finally {
    await Deno.remove(directory, { recursive: true });
  }
  if (Object.keys(rows).length === 0) throw new Error(`No row of ${name} has "${filters}"`);
  return rows;
}

/** Changes the saved results, and draws the page's tables and the chart from them. */
async function publish(change: (saved: Record<string, Rows>) => void): Promise<void> {
  const saved = JSON.parse(await Deno.readTextFile(RESULTS));
  change(saved);
  const json = JSON.stringify(saved, (_, it) => typeof it === "number" ? rounded(it, 4) : it);
  await Deno.writeTextFile(RESULTS, json);
  const results: Record<string, Rows> = JSON.parse(json);
  const tables = Object.entries(SECTIONS).filter(([name]) => name in results)
    .map(([name, [, ...sides]]) => ({ name, sides, rows: results[name] }));
  await Deno.writeTextFile(PAGE, tables.reduce(withTable, await Deno.readTextFile(PAGE)));
  await Deno.writeTextFile(CHART, chartOf(tables));
  await check(Deno.execPath(), ["fmt", "--config", pathOf("bench/deno.json"), RESULTS]);
  await check(Deno.execPath(), ["fmt", "--config", pathOf("deno.json"), PAGE, CHART]);
}

const [section, ...filters] = Deno.args.filter((arg) => arg !== "--save");
if (section === "draw") await publish(() => {});
else if (section !== undefined && !Object.hasOwn(SECTIONS, section)) {
  throw new Error(`Choose from ${Object.keys(SECTIONS).join(", ")}, or draw`);
} else {
  for (const name of section ? [section] : Object.keys(SECTIONS)) {
    const rows = await runSection(name, filters);
    if (filters.length === 0) await publish((saved) => saved[name] = rows);
    else if (Deno.args.includes("--save")) {
      await publish((saved) => saved[name] = { ...saved[name], ...rows });
    }
  }
}

import process from "node:process";
import { createInterface } from "node:readline";
import { runLine } from "./loops.mjs";

/** Runs one workload for each line of input, and prints its figures. */
export async function serveWorkloads(workloads) {
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(await runLine(workloads, line));
  }
  process.exit();
}

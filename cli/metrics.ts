import type { Metric } from "../transport/threads/thread.ts";

export function connections(count: number): Metric {
  return ["flintwire_connections", "Open connections.", count];
}

/** The page that Prometheus scrapes: a command's own figures, and the process's. */
export function metricsPage(own: readonly Metric[]): Response {
  const metrics: Metric[] = [
    ...own,
    ["process_resident_memory_bytes", "Resident memory.", Deno.memoryUsage().rss],
    ["process_start_time_seconds", "When the process started.", performance.timeOrigin / 1000],
  ];
  const entries = metrics.map(([name, help, value]) =>
    `# HELP ${name} ${help}\n# TYPE ${name} ${
      name.endsWith("_total") ? "counter" : "gauge"
    }\n${name} ${value}\n`
  );
  return new Response(entries.join(""), {
    headers: { "content-type": "text/plain; version=0.0.4" },
  });
}

import { JobConf } from "../../conf/job_conf.ts";
import { LOOPBACK } from "../../transport/carriers/address.ts";
import { pathOf, toUrl } from "../../transport/file_urls.ts";
import { holds } from "../../transport/permissions.ts";
import { delegate, type Permissions, widen } from "../launch/permissions.ts";

/** What our driver runs, and how. */
export interface DriverOptions {
  /** The module whose exported functions are the jobs: a URL, or a path. */
  jobs: string | URL;
  /** How many executor processes to run at most. The default is the cores, up to 8. */
  executors?: number;
  /** Settings, under Spark's and Hive's keys. */
  conf?: Readonly<Record<string, string | number | boolean>>;
  /** The folders that `addJar` and `addFile` may take from. */
  allowPaths?: readonly (string | URL)[];
  /** What jobs may do. The default is each permission that this process holds in full. */
  permissions?: Permissions;
  /** The deno.json of the jobs. The default is the nearest one above the module. */
  config?: string | URL;
  /** An import map for the jobs, if their deno.json has none. */
  importMap?: string | URL;
}

/** The options with everything looked up, as JSON. */
export interface DriverPlan {
  readonly jobs: string;
  readonly settings: Readonly<Record<string, string>>;
  readonly allowPaths: readonly string[];
  readonly permissions: Permissions;
  readonly flags: readonly string[];
}

export function planDriver(options: DriverOptions, { allowModuleFolder = false } = {}): DriverPlan {
  const threads = options.executors === undefined
    ? {}
    : { "hive.spark.client.rpc.threads": options.executors };
  const settings = Object.fromEntries(
    Object.entries({ ...options.conf, ...threads }).map(([key, value]) => [key, `${value}`]),
  );
  const { executorMemoryMiB } = new JobConf(settings);

  const jobs = toUrl(options.jobs);
  const file = jobs.protocol === "file:" ? pathOf(jobs) : undefined;
  const folder = file && pathOf(new URL(".", jobs));
  const beside = allowModuleFolder && folder && holds("read", folder) ? [folder] : [];
  const allowPaths = (options.allowPaths ?? beside).map((path) => Deno.realPathSync(toUrl(path)));
  const config = options.config ? toUrl(options.config) : findConfig(file ? jobs : toUrl("./"));
  const project = config && pathOf(new URL(".", config));
  const root = new URL("../..", import.meta.url);
  const flintwire = root.protocol === "file:" ? pathOf(root) : undefined;
  const permissions = widen(delegate(options.permissions), {
    net: [LOOPBACK],
    // Importing a module reads it, and what it imports, which may be Flintwire.
    read: [file, folder, project, flintwire, ...allowPaths].filter((path) => path !== undefined),
    import: [jobs.host, root.host].filter(Boolean),
  });
  const flags = [
    ...config ? [`--config=${pathOf(config)}`] : [],
    ...options.importMap ? [`--import-map=${toUrl(options.importMap)}`] : [],
    ...executorMemoryMiB ? [`--v8-flags=--max-old-space-size=${executorMemoryMiB}`] : [],
  ];
  return { jobs: jobs.href, settings, allowPaths, permissions, flags };
}

/** Deno would look above our entry point, not above the user's module. */
function findConfig(from: URL): URL | undefined {
  const folder = new URL(".", from);
  const found = ["deno.json", "deno.jsonc"].map((name) => new URL(name, folder)).find(isFile);
  const parent = new URL("..", folder);
  return found ?? (parent.href === folder.href ? undefined : findConfig(parent));
}

function isFile(url: URL): boolean {
  try {
    return holds("read", pathOf(url)) && Deno.statSync(url).isFile;
  } catch {
    return false;
  }
}

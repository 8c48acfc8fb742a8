/** One of Deno's permissions. */
export type PermissionName = "read" | "write" | "net" | "env" | "run" | "sys" | "ffi" | "import";

const SCOPE_FIELDS: Readonly<Record<PermissionName, string>> = {
  read: "path",
  write: "path",
  ffi: "path",
  net: "host",
  import: "host",
  env: "variable",
  run: "command",
  sys: "kind",
};

export const PERMISSION_NAMES: readonly PermissionName[] = /* @__PURE__ */ Object.keys(
  SCOPE_FIELDS,
) as PermissionName[];

/** Whether this process has a permission, or one scope of it, with no part denied. */
export function holds(name: PermissionName, scope?: string): boolean {
  const descriptor = { name, [SCOPE_FIELDS[name]]: scope } as Deno.PermissionDescriptor;
  const { state, partial } = Deno.permissions.querySync(descriptor);
  return state === "granted" && !partial;
}

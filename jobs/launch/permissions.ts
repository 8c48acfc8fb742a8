const NAMES: readonly PermissionName[] = [
  "read",
  "write",
  "net",
  "env",
  "run",
  "sys",
  "ffi",
  "import",
];

/** One of Deno's permissions. */
export type PermissionName = "read" | "write" | "net" | "env" | "run" | "sys" | "ffi" | "import";

/** Permissions as in `deno run`: all of one, none of it, or some paths, hosts or names. */
export type Permissions = { readonly [Name in PermissionName]?: boolean | readonly string[] };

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

/** Whether this process has a permission, or one scope of it, with no part denied. */
export function holds(name: PermissionName, scope?: string): boolean {
  const descriptor = { name, [SCOPE_FIELDS[name]]: scope } as Deno.PermissionDescriptor;
  const { state, partial } = Deno.permissions.querySync(descriptor);
  return state === "granted" && !partial;
}

/**
 * What to give a child: what `named` says, which we must hold, and for the rest what we hold in
 * full. Deno cannot list a scoped permission, so one that is not named is not passed on.
 */
export function delegate(named: Permissions = {}): Permissions {
  return Object.fromEntries(NAMES.map((name) => {
    const wanted = named[name] ?? holds(name);
    const scopes = wanted === true ? [undefined] : wanted || [];
    for (const scope of scopes.filter((scope) => !holds(name, scope))) {
      const flag = `--allow-${name}${scope === undefined ? "" : `=${scope}`}`;
      throw new Deno.errors.NotCapable(`Cannot give jobs ${flag}: this process does not have it`);
    }
    return [name, wanted];
  }));
}

/** Adds those of the scopes that we hold. */
export function widen(base: Permissions, more: { [N in PermissionName]?: string[] }): Permissions {
  return Object.fromEntries(NAMES.map((name) => {
    const held = more[name]?.filter((scope) => holds(name, scope)) ?? [];
    return [name, base[name] === true || [...base[name] || [], ...held]];
  }));
}

export function toFlags(permissions: Permissions): string[] {
  // Some of /proc and /dev is open only to this flag, and not to the eight that it stands for.
  if (NAMES.every((name) => permissions[name] === true)) return ["--allow-all"];
  return NAMES.flatMap((name) => {
    const scopes = permissions[name];
    if (scopes === true) return [`--allow-${name}`];
    if (!scopes || scopes.length === 0) return [];
    return [`--allow-${name}=${scopes.map((scope) => scope.replaceAll(",", ",,")).join(",")}`];
  });
}

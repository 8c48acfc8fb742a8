import { holds, PERMISSION_NAMES, type PermissionName } from "../../transport/permissions.ts";

/** Permissions as in `deno run`: all of one, none of it, or some paths, hosts or names. */
export type Permissions = { readonly [Name in PermissionName]?: boolean | readonly string[] };

/**
 * What to give a child: what `named` says, which we must hold, and for the rest what we hold in
 * full. Deno cannot list a scoped permission, so one that is not named is not passed on.
 */
export function delegate(named: Permissions = {}): Permissions {
  return Object.fromEntries(PERMISSION_NAMES.map((name) => {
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
  return Object.fromEntries(PERMISSION_NAMES.map((name) => {
    const held = more[name]?.filter((scope) => holds(name, scope)) ?? [];
    return [name, base[name] === true || [...base[name] || [], ...held]];
  }));
}

export function toFlags(permissions: Permissions): string[] {
  // Some of /proc and /dev is open only to this flag, and not to the eight that it stands for.
  if (PERMISSION_NAMES.every((name) => permissions[name] === true)) return ["--allow-all"];
  return PERMISSION_NAMES.flatMap((name) => {
    const scopes = permissions[name];
    if (scopes === true) return [`--allow-${name}`];
    if (!scopes || scopes.length === 0) return [];
    return [`--allow-${name}=${scopes.map((scope) => scope.replaceAll(",", ",,")).join(",")}`];
  });
}

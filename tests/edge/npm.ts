import { check, pathOf } from "../process.ts";

/** Installs what a package.json pins into .cache/NAME, unless it is there. Gives node_modules. */
export async function installPackages(manifest: string, name: string): Promise<string> {
  const cwd = pathOf(`.cache/${name}`);
  const wanted = await Deno.readTextFile(pathOf(manifest));
  if (wanted !== await Deno.readTextFile(`${cwd}/installed.json`).catch(() => "")) {
    await Deno.mkdir(cwd, { recursive: true });
    await Deno.writeTextFile(`${cwd}/package.json`, wanted);
    await check("npm", ["install", "--ignore-scripts", "--no-audit", "--no-package-lock"], { cwd });
    await Deno.writeTextFile(`${cwd}/installed.json`, wanted);
  }
  return await Deno.realPath(`${cwd}/node_modules`);
}

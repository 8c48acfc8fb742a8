import { assert, assertMatch } from "@std/assert";
import { zipEntries } from "../../../jobs/livy/zip.ts";
import { MapOutput } from "../../../shuffle/map_outputs.ts";
import { pathOf } from "../../../shuffle/paths.ts";
import { Registry } from "../../../shuffle/registry.ts";
import { ignore } from "../../../transport/waiting.ts";
import { bytes, tempDir, text } from "../../helpers.ts";
import { hex, type Target } from "./target.ts";

/** Python's zipfile wrote it: a.jar is stored, b/c.jar is deflated, and there is a comment. */
const ZIP = hex(
  "504b0304140000000000000021000bf94356060000000600000005000000612e6a617273746f726564504b0304" +
    "14000000080000002100af3861b50e0000005100000007000000622f632e6a61724b494dcb492c494d5148a112" +
    "0300504b01021403140000000000000021000bf943560600000006000000050000000000000000000000800100" +
    "000000612e6a6172504b0102140314000000080000002100af3861b50e00000051000000070000000000000000" +
    "000000800129000000622f632e6a6172504b05060000000002000200680000005c0000000300656e64",
);

const indexOf = (...offsets: number[]) =>
  hex(offsets.map((offset) => offset.toString(16).padStart(16, "0")).join(""));

const REGISTRATION = {
  appId: "application_1700000000000_0001",
  execId: "1",
  subDirsPerLocalDir: 1,
  localDirs: ["/data"],
  givenDirs: ["/data/./blockmgr-6ba7b810-9dad-41d1-80b4-00c04fd430c8"],
};

const stateOf = (changes: object) =>
  bytes(JSON.stringify({ format: 1, ...REGISTRATION, ...changes }));
const ODD_JSON = [undefined, null, true, -1, 1.5, "", "2", "/data", [], [1], [[]], {}];

async function unzip(input: Uint8Array<ArrayBuffer>) {
  for (const { open } of zipEntries(input)) await open().pipeTo(new WritableStream());
}

async function readIndex(input: Uint8Array, start: number) {
  await using dir = await tempDir();
  const executor = { ...REGISTRATION, localDirs: [dir.path] };
  Deno.mkdirSync(`${dir.path}/00`);
  Deno.writeFileSync(pathOf(executor, "map.index"), input);
  // The data agrees with the last offset unless that is huge, so that the others are looked at.
  const dataBytes = parseInt(`0${input.subarray(-2).toHex()}`, 16);
  Deno.writeFileSync(pathOf(executor, "map.data"), new Uint8Array(dataBytes));
  using output = new MapOutput(executor, "map");
  const [offset, size] = output.rangeOf({ shuffleId: 0, mapId: 0n, start, end: undefined });
  assert(offset >= 0 && size >= 0 && offset + size <= dataBytes);
}

/** Throws why the file was skipped, if it was. `/data` in it stands for the root. */
async function readState(input: Uint8Array) {
  await using dir = await tempDir();
  const state = text(input).replaceAll("/data", dir.path);
  Deno.writeTextFileSync(`${dir.path}/${"0".repeat(64)}.json`, state);
  const errors: unknown[] = [];
  await using registry = await Registry.open({ roots: [dir.path], state: dir.path }, {
    tell: ignore,
    onError: (error) => errors.push(error),
  });
  if (errors.length > 0) throw errors[0];
  for (const executor of registry.executors) {
    assertMatch(pathOf(executor, "a").replace(dir.path, ""), /^(\/.*)?\/[\da-f]+\/a$/s);
  }
}

export const FILE_TARGETS: Record<string, Target> = {
  "ZIP archives": {
    count: 10_000,
    seeds: [ZIP],
    refusal: /^Error: it /,
    parse: unzip,
  },
  "shuffle indexes": {
    count: 5_000,
    seeds: [
      indexOf(0, 10, 10, 200, 300),
      indexOf(...Array.from({ length: 1030 }, (_, i) => i * 50)),
    ],
    refusal: /^RpcError: Cannot (serve|read partitions)/,
    parse(input, random) {
      const offsets = input.length >> 3;
      return readIndex(random(4) ? input.subarray(0, 8 * offsets) : input, random(offsets || 1));
    },
  },
  "shuffle state files": {
    count: 5_000,
    seeds: [stateOf({})],
    extremes: Object.keys(REGISTRATION).flatMap((field) =>
      ODD_JSON.map((value) => stateOf({ [field]: value }))
    ),
    refusal: /^Error: (Skipping|Cannot read .*: its format is)/,
    parse: readState,
  },
};

// The work of the typed benchmark, for Deno, Node and the browser.

import { check, pool, timeLoops, times } from "../loops.mjs";

const ITEMS_PER_STREAM = 10_000;
const BLOCKS_PER_STREAM = 16;

export const BLOCK = new Uint8Array(1024 * 1024).map(() => Math.random() * 256);

export const item = (id) => ({ id, name: "Ada Lovelace", score: 98.5, active: true });

const record = (_, id) => ({ id, name: `Customer ${id}`, score: id / 7, active: id % 3 === 0 });
const tree = (level) => level === 0 ? null : { level, label: `n${level}`, child: tree(level - 1) };

/** Parsing gives one flat string, as reading a file would. */
const text = (words) => (length) => JSON.parse(JSON.stringify({ text: "".padEnd(length, words) }));

/** How to make a value of some size, and its type in bench.proto. */
const SHAPES = {
  item: [item, "item"],
  ascii: [text("The engine weaves algebraic patterns, as the loom weaves flowers. "), "text"],
  unicode: [text("Größe, размер, 大きさ and size. "), "text"],
  tree: [tree, "tree"],
  records: [(length) => ({ records: Array.from({ length }, record) }), "records"],
};

/** The calls of a proxy whose streams are async iterables: Flintwire's, or Cap'n Web's. */
export function callsOf(remote) {
  const read = (name) => async (count, take) => {
    for await (const element of await remote[name](count)) take(element);
  };
  return { echo: (value) => remote.echo(value), items: read("items"), blocks: read("blocks") };
}

/**
 * `connect` gives the calls of a new connection. `echo(value, type)` is a call, and
 * `items(count, take)` and `blocks(count, take)` give `take` each element of a stream.
 */
export function workloadsOf(connect) {
  const connections = pool(connect);
  const checked = new Set();
  return {
    async call(shape, size, inFlight, connectionCount, ms) {
      const [make, type] = SHAPES[shape];
      const [value, all] = [make(size), await connections(connectionCount)];
      if (!checked.has(`${shape} ${size} ${connectionCount}`)) {
        checked.add(`${shape} ${size} ${connectionCount}`);
        const json = JSON.stringify(value);
        for (const { echo } of all) check(JSON.stringify(await echo(value, type)) === json);
      }
      return timeLoops(all.flatMap(({ echo }) => times(inFlight, () => echo(value, type))), ms);
    },
    async items(ms) {
      const [{ items }] = await connections(1);
      async function step() {
        let next = 0;
        await items(ITEMS_PER_STREAM, ({ id }) => id === next && next++);
        check(next === ITEMS_PER_STREAM);
      }
      return timeLoops([step], ms, ITEMS_PER_STREAM);
    },
    async blocks(ms) {
      const [{ blocks }] = await connections(1);
      async function step() {
        let bytes = 0;
        await blocks(BLOCKS_PER_STREAM, ({ length }) => bytes += length);
        check(bytes === BLOCKS_PER_STREAM * BLOCK.length);
      }
      return timeLoops([step], ms, BLOCKS_PER_STREAM * BLOCK.length);
    },
  };
}

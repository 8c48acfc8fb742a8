/** A first-in, first-out queue whose members can also leave early. */
export class Queue<T> {
  readonly #items = new Set<T>();
  /** Kept between shifts, since a fresh iterator has to step over every deleted member. */
  #cursor: Iterator<T> | undefined;

  get size(): number {
    return this.#items.size;
  }

  push(item: T): void {
    this.#items.add(item);
  }

  /** The queue must not be empty. */
  shift(): T {
    const item: T = (this.#cursor ??= this.#items.values()).next().value;
    this.#items.delete(item);
    return item;
  }

  delete(item: T): void {
    this.#items.delete(item);
    this.#cursor = undefined; // An idle iterator keeps the set's outgrown tables alive.
  }
}

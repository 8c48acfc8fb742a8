/** A member's place in a queue. */
export interface Place<T> {
  item: T | undefined;
  previous: Place<T> | undefined;
  next: Place<T> | undefined;
}

/**
 * A first-in, first-out queue whose members can also leave early. A vacated place points nowhere:
 * once promoted by the collector, it would keep all its successors alive until a full collection.
 */
export class Queue<T> {
  #first: Place<T> | undefined;
  #last: Place<T> | undefined;

  get isEmpty(): boolean {
    return this.#first === undefined;
  }

  get first(): T | undefined {
    return this.#first?.item;
  }

  push(item: T): Place<T> {
    const place: Place<T> = { item, previous: this.#last, next: undefined };
    if (this.#last) this.#last.next = place;
    else this.#first = place;
    return this.#last = place;
  }

  shift(): T | undefined {
    return this.#first && this.remove(this.#first);
  }

  /** The place must still be in this queue. */
  remove(place: Place<T>): T {
    const { item, previous, next } = place;
    if (previous) previous.next = next;
    else this.#first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    place.item = place.previous = place.next = undefined;
    return item!;
  }
}

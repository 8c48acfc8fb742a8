// Stands in for @std/assert where JSR cannot be reached. `deno task test:jsr` uses the real one.

export class AssertionError extends Error {
  override readonly name = "AssertionError";
}

// deno-lint-ignore no-explicit-any
type ErrorClass<E extends Error> = abstract new (...args: any[]) => E;

const show = (value: unknown) => Deno.inspect(value, { depth: 8, strAbbreviateSize: 400 });

export function assert(condition: unknown, message = "Expected a true value"): asserts condition {
  if (!condition) throw new AssertionError(message);
}

export function equal(a: unknown, b: unknown): boolean {
  if (a === b || Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  if (a instanceof Date) return Object.is(+a, +b);
  if (a instanceof Uint8Array && b instanceof Uint8Array) return indexedEqual(a, b);
  if (a instanceof Map || a instanceof Set) return equal([...a], [...b as Set<unknown>]);
  const keys = Reflect.ownKeys(a);
  return keys.length === Reflect.ownKeys(b).length &&
    keys.every((key) => key in b && equal(Reflect.get(a, key), Reflect.get(b, key)));
}

function indexedEqual(a: Uint8Array, b: Uint8Array): boolean {
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return a.length === b.length;
}

export function assertEquals<T>(actual: T, expected: T, message = ""): void {
  if (equal(actual, expected)) return;
  throw new AssertionError(`${message}\n  actual: ${show(actual)}\nexpected: ${show(expected)}`);
}

export function assertStrictEquals<T>(actual: unknown, expected: T, message = ""): void {
  if (Object.is(actual, expected)) return;
  throw new AssertionError(`${message}\n${show(actual)} is not ${show(expected)} itself`);
}

export function assertLess<T>(actual: T, limit: T, message = ""): void {
  assert(actual < limit, `${message}\nExpected ${actual} to be less than ${limit}`);
}

export function assertMatch(actual: string, pattern: RegExp, message = ""): void {
  assert(pattern.test(actual), `${message}\nExpected ${show(actual)} to match ${pattern}`);
}

export function assertStringIncludes(actual: string, part: string, message = ""): void {
  assert(actual.includes(part), `${message}\nExpected ${show(actual)} to include ${show(part)}`);
}

export function assertInstanceOf<E extends Error>(
  actual: unknown,
  type: ErrorClass<E>,
  message = "",
): asserts actual is E {
  if (actual instanceof type) return;
  throw new AssertionError(`${message}\nExpected a ${type.name}, not ${show(actual)}`);
}

function check<E extends Error>(error: unknown, type?: ErrorClass<E>, part = "", message = ""): E {
  if (type) {
    assertInstanceOf(error, type, message);
    assertStringIncludes(error.message, part, message);
  }
  return error as E;
}

export function assertThrows<E extends Error = Error>(
  action: () => unknown,
  type?: ErrorClass<E>,
  part?: string,
  message = "",
): E {
  try {
    action();
  } catch (error) {
    return check(error, type, part, message);
  }
  throw new AssertionError(`${message}\nExpected a throw`);
}

export function assertRejects<E extends Error = Error>(
  action: () => PromiseLike<unknown>,
  type?: ErrorClass<E>,
  part?: string,
  message = "",
): Promise<E> {
  return Promise.resolve(action()).then(() => {
    throw new AssertionError(`${message}\nExpected a rejection`);
  }, (error) => check(error, type, part, message));
}

// Callers in plain JavaScript can pass anything, and the generated glue would coerce it.
import { InputError } from "./errors.js";

export function oneOf<T extends string>(value: unknown, names: readonly T[], what: string): T {
  const name = names.find((it) => it === value);
  if (name === undefined) throw new InputError(`${what} must be one of ${names.join(", ")}`);
  return name;
}

export function flag(value: unknown, what: string): boolean {
  if (typeof value !== "boolean") throw new InputError(`${what} must be true or false`);
  return value;
}

export function record(value: unknown, what: string): Record<string, unknown> {
  // A Map, an array or a promise that was not awaited would pass for an empty object.
  if (Object.prototype.toString.call(value) !== "[object Object]") {
    throw new InputError(`${what} must be a plain object`);
  }
  return value as Record<string, unknown>;
}

/** Refuses other keys, since a misspelt one would silently leave a check unmade. */
export function fields<K extends string>(
  value: unknown,
  keys: readonly K[],
  what: string,
): Record<K, unknown> {
  const given = record(value, what);
  for (const key of Object.keys(given)) oneOf(key, keys, `\`${key}\` in ${what}`);
  return given;
}

// Ways to compare a value that was sent with the one that is stored.

import { canonicalNumber, isNumber, isObject, stringify } from "./json.js";

/** @typedef {"exact" | "set" | "ignore_case" | "instant" | "number" | "pattern" | "contains" | "items"} Matcher */

const TIME = /^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?:[Zz]|([+-]\d\d)(?::?(\d\d))?)$/;

/** @param {unknown} text */
function nanoseconds(text) {
  const [, date, clock, second = "00", fraction = "", hours = "+00", minutes = "00"] =
    (typeof text === "string" && TIME.exec(text)) || [];
  const time = Date.parse(`${date}T${clock}:${second}${hours}:${minutes}`);
  // `Date` takes 30 February for a day in March.
  if (Number.isNaN(time) || !new Date(date).toISOString().startsWith(date) || clock.startsWith("24")) return undefined;
  return BigInt(time) * 1_000_000n + BigInt(fraction.padEnd(9, "0"));
}

/**
 * A time in RFC 3339, as milliseconds since the Unix epoch.
 * @param {unknown} text
 */
export function instant(text) {
  const exact = nanoseconds(text);
  return exact === undefined ? undefined : Number(exact / 1_000_000n);
}

/**
 * What each compares, which is `undefined` for a value of the wrong type, and what it needs.
 * @type {Record<string, [(value: unknown) => unknown, string]>}
 */
const FORMS = {
  exact: [stringify, ""],
  set: [
    (list) => (Array.isArray(list) ? stringify([...new Set(list.map(stringify))].sort()) : undefined),
    "both must be lists",
  ],
  // Through upper case, so that `ß` meets `SS` and both sigmas meet.
  ignore_case: [
    (text) => (typeof text === "string" ? text.toUpperCase().toLowerCase() : undefined),
    "both must be strings",
  ],
  instant: [nanoseconds, "both must be times with an offset"],
  number: [
    (value) => (isNumber(value) || typeof value === "string" ? canonicalNumber(String(value)) : undefined),
    "both must be numbers",
  ],
};

export const MATCHERS = [...Object.keys(FORMS), "pattern", "contains", "items"];

/**
 * Whether the two match, or else why they cannot be compared this way, which is not a difference.
 * @param {Matcher} matcher
 * @param {unknown} expected
 * @param {unknown} observed
 * @returns {{isSame: boolean} | {why: string}}
 */
export function compare(matcher, expected, observed) {
  if (expected === null || observed === null) return { isSame: expected === observed };
  if (matcher === "contains") {
    const isSame = contains(expected, observed);
    return isSame === undefined
      ? { why: "a string, a list or an object must be searched for something that is not empty" }
      : { isSame };
  }
  if (matcher === "items") {
    return Array.isArray(expected) && Array.isArray(observed)
      ? { isSame: pairOff(expected, observed) }
      : { why: "both must be lists" };
  }
  if (matcher === "pattern") {
    const regex = typeof expected === "string" ? wholeMatch(expected) : undefined;
    return regex && typeof observed === "string"
      ? { isSame: regex.test(observed) }
      : { why: "a pattern fits only a string" };
  }
  const [form, why] = FORMS[matcher];
  const [one, other] = [form(expected), form(observed)];
  return one === undefined || other === undefined ? { why } : { isSame: one === other };
}

/** @param {string} pattern */
function wholeMatch(pattern) {
  try {
    // Alone first: `a)|(b` would otherwise slip out of the anchors.
    return new RegExp(`^(?:${new RegExp(pattern, "u").source})$`, "u");
  } catch {
    return undefined;
  }
}

/** @param {unknown} value */
export const isEmpty = (value) => ["null", '""', "[]", "{}"].includes(stringify(value));

/** @type {(part: unknown, whole: unknown) => boolean | undefined} */
function contains(part, whole) {
  if (isEmpty(part)) return undefined;
  if (typeof part === "string" && typeof whole === "string") return whole.includes(part);
  if (Array.isArray(whole)) return isPart(Array.isArray(part) ? part : [part], whole);
  return isObject(part) && isObject(whole) ? isPart(part, whole) : undefined;
}

/**
 * Strings inside must be equal: a label `Web` is not there because `Website` is.
 * @type {(part: unknown, whole: unknown) => boolean}
 */
function isPart(part, whole) {
  if (Array.isArray(part) && Array.isArray(whole)) return part.every((one) => whole.some((it) => isPart(one, it)));
  if (!isObject(part) || !isObject(whole)) return stringify(part) === stringify(whole);
  return Object.entries(part).every(
    ([key, one]) => one === undefined || (Object.hasOwn(whole, key) && isPart(one, whole[key])),
  );
}

/**
 * An object may have more members, but a list has no more items than were sent, at any depth.
 * @type {(part: unknown, item: unknown) => boolean}
 */
function isItem(part, item) {
  if (Array.isArray(part) && Array.isArray(item)) return pairOff(part, item);
  if (!isObject(part) || !isObject(item)) return stringify(part) === stringify(item);
  return Object.entries(part).every(
    ([key, one]) => one === undefined || (Object.hasOwn(item, key) && isItem(one, item[key])),
  );
}

/**
 * A part may fit several items, so it gives its own up where a later part fits no other.
 * @type {(parts: unknown[], items: unknown[]) => boolean}
 */
function pairOff(parts, items) {
  const held = new Map();
  /** @type {(part: unknown, tried: Set<number>) => boolean} */
  const place = (part, tried) =>
    [...items.keys()]
      .filter((at) => isItem(part, items[at]))
      .sort((one, other) => Number(held.has(one)) - Number(held.has(other)))
      .some((at) => !tried.has(at) && (!held.has(at) || place(held.get(at), tried.add(at))) && held.set(at, part));
  return parts.length === items.length && parts.every((part) => place(part, new Set()));
}

// What connectors and checks share. Import it through attestor.js.

import { write as log } from "attestor:api/log@0.1.0";

/** @import * as wit from "attestor:api/types@0.1.0" */

/** @typedef {Record<string, unknown>} Table */

/**
 * @typedef {object} About
 * @property {string} name
 * @property {string} version
 * @property {Record<string, string[]>} codes Each code's meaning, then any advice.
 */

export { log };

/** Thrown by `checkSettings`. `path` holds the keys that lead to the trouble. */
export class BadSetting extends Error {
  /**
   * @param {string[]} path
   * @param {string} message
   */
  constructor(path, message) {
    super(message);
    /** @type {wit.SettingsError} */
    this.payload = { path, message };
  }
}

/**
 * Refuses a key that is not `known`.
 * @param {Table} settings
 * @param {string[]} known
 * @param {string[]} path
 */
export function only(settings, known, path = []) {
  const stranger = Object.keys(settings).find((key) => !known.includes(key));
  if (stranger !== undefined) {
    const hint = known.length > 0 ? `the keys here are ${known.join(", ")}` : "none is taken here";
    throw new BadSetting([...path, stranger], `unknown key \`${stranger}\`; ${hint}`);
  }
}

/**
 * Like `JSON.parse`, but an integer past 2^53 is a BigInt, and a repeated key is an error.
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text) {
  let keys = -1;
  /**
   * @this {unknown}
   * @param {string} _key
   * @param {unknown} value
   * @param {{source?: string}} [context]
   */
  function revive(_key, value, context) {
    keys += Array.isArray(this) ? 0 : 1;
    const source = context?.source ?? "";
    return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
  }
  const value = JSON.parse(text, revive);
  const colons =
    text
      .replace(/\\./g, "")
      .replace(/"[^"]*"/g, "")
      .split(":").length - 1;
  if (keys !== colons) throw new SyntaxError("a key is repeated");
  return value;
}

/**
 * The members of a JSON object, with none inherited. Any other value has none.
 * @param {unknown} value
 * @returns {Table}
 */
export function members(value) {
  return Object.assign(
    Object.create(null),
    typeof value === "object" && !Array.isArray(value) ? value : {},
  );
}

/** @param {string | undefined} json */
export const table = (json) => members(parse(json ?? "{}"));

/**
 * @param {About} about
 * @returns {wit.Description}
 */
export function description({ name, version, codes }) {
  const declared = Object.entries(codes).map(([code, [meaning, advice = ""]]) => ({
    code,
    meaning,
    advice,
  }));
  return {
    name,
    version,
    codes: declared,
    level: "l0",
    verbs: [],
    capabilities: [],
    refusedCredentials: [],
  };
}

/**
 * Logs what `run` throws. The message goes last, since the host quotes that line.
 * @template T
 * @param {() => T} run
 */
export function traced(run) {
  try {
    return run();
  } catch (error) {
    if (!(error instanceof BadSetting)) {
      if (error instanceof Error && error.stack) log(error.stack.trimEnd());
      log(String(error));
    }
    throw error;
  }
}

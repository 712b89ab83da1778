// The words and marks for verdicts, levels and effects: the same as the command line's.
import { element } from "./dom.js";

/** @typedef {keyof typeof VERDICTS} Verdict */
/** @typedef {keyof typeof LEVELS} Level */
/** @typedef {keyof typeof EFFECTS} Effect */
/** @typedef {{ mark: string, label: string, tone: string }} Sign */

export const VERDICTS = {
  VERIFIED: { mark: "✓", label: "Matches", tone: "good" },
  MISMATCH: { mark: "✕", label: "Doesn't match", tone: "bad" },
  UNVERIFIABLE: { mark: "?", label: "Can't check", tone: "unsure" },
};
export const VERDICT_NAMES = /** @type {Verdict[]} */ (Object.keys(VERDICTS));

export const STOPPED = { mark: "■", label: "Stopped", tone: "bad" };

/** By the code that the guard gave the deed. */
const GUARDED = new Map([
  ["guard_refused", STOPPED],
  ["guard_awaiting_approval", { ...STOPPED, label: "Stopped to ask" }],
  ["guard_dry_run", { mark: "–", label: "Dry run", tone: "plain" }],
]);

/**
 * What the guard made of it, unless its report was untrue besides.
 * @param {{ verdict: Verdict, reasons: { code: string }[] }} deed
 */
export const guardSignOf = ({ verdict, reasons }) =>
  verdict === "MISMATCH" ? undefined : reasons.map((it) => GUARDED.get(it.code)).find(Boolean);

/**
 * A failure that is truly reported is VERIFIED, and must not look like success.
 * @param {{ verdict: Verdict, outcome: string | null, effect: Effect, reasons: { code: string }[] }} deed
 * @returns {Sign}
 */
export const signOf = (deed) =>
  guardSignOf(deed) ??
  (deed.verdict === "VERIFIED" && deed.outcome !== "success" && deed.effect !== "VERIFIED_EFFECT"
    ? { mark: "–", label: "Did not go through", tone: "plain" }
    : VERDICTS[deed.verdict]);

export const LEVELS = { L0: "Claimed", L1: "Checked", L2: "Proven" };

/** In the order of the WIT's `effect`, since the core is asked for a caveat by position. */
export const EFFECTS = {
  INTENDED: "Intended",
  ATTEMPTED: "Attempted",
  REPORTED_EFFECT: "Reported effect",
  UNKNOWN_EFFECT: "Unknown effect",
  FAILED_EFFECT: "Failed effect",
  NO_EFFECT: "No effect",
  STATE_CHANGED: "State changed",
  VERIFIED_EFFECT: "Verified effect",
};

/** @param {string} symbol */
export const mark = (symbol) => element("span", { class: "mark", "aria-hidden": "true" }, symbol);

/** @param {Sign} sign */
export const badge = (sign) => element("span", { class: `badge ${sign.tone}` }, mark(sign.mark), sign.label);

/** @param {Level} level */
export const levelName = (level) => `${LEVELS[level]} (${level})`;

/** @param {number} number */
export const grouped = (number) => number.toLocaleString("en");

/**
 * `1 deed`, `2 deeds`.
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} instant RFC 3339 in UTC, as a deed has it. */
export const time = (instant) => element("time", { datetime: instant }, instant.slice(0, 19).replace("T", " "));

/** Midnight where the reader is. */
export const startOfToday = () => new Date(new Date().setHours(0, 0, 0, 0)).toISOString();

/**
 * As one word of a command that a person will paste.
 * @param {string} text
 */
export const shellWord = (text) => (/^\w[\w.:/-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

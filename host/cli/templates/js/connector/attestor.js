// Turns a plain object into the `observer` that wit/plugins.wit asks of a connector, and turns
// every read that falls short of an answer into a gap that says why.

import { read } from "attestor:api/files@0.1.0";
import { send } from "attestor:api/http@0.1.0";
import { description, log, members, only, parse, table, traced } from "./attestor-common.js";

/** @import * as wit from "attestor:api/types@0.1.0" */
/** @import { About, Table } from "./attestor-common.js" */

export { BadSetting, log, members, only, parse } from "./attestor-common.js";

/** @typedef {{target: Table, rule: Table}} Settings The `with` tables of the configuration. */
/** @typedef {{action: wit.Action, args: Table, settings: Settings, now: bigint}} Call */

/**
 * @typedef {object} Connector
 * @property {string[]} capabilities
 * @property {string[]} writes The verbs that write.
 * @property {string[]} [reads] The verbs that only read.
 * @property {wit.Level} [level] By default `l1`.
 * @property {(settings: Settings) => void} [checkSettings] By default no setting is taken.
 * @property {(call: Call) => Partial<wit.Interpretation>} [interpret] What the action alone tells.
 * @property {(call: Call) => string | undefined} [lookBefore] Its result comes back to `observe`.
 * @property {(call: Call, before: string | undefined) => wit.Observation} observe
 */

/** What the host puts in place of a credential, in replies and in actions. */
export const REDACTED = "[redacted]";

const LATER_MS = 30_000;
const LOOK_AGAIN = "Run `attestor amend` to look again.";

const CODES = {
  unknown_tool: ["The connector does not know this verb."],
  unresolved_template: ["The action lacks a value that the connector needs."],
  target_unreachable: ["The target could not be reached.", LOOK_AGAIN],
  target_timeout: ["The target did not answer in time.", LOOK_AGAIN],
  target_error: ["The target answered with an error.", LOOK_AGAIN],
  rate_limited: ["The target asked for a wait.", LOOK_AGAIN],
  access_denied: [
    "The target did not let the reader see the record.",
    "Give the target's credential the right to read.",
  ],
  absence_unproven: [
    "The record was not found, but nothing shows that the reader would see it.",
    "Give the target's credential access to where the record is.",
  ],
  tls_failed: [
    "The target's certificate was not accepted.",
    "If the target has a private CA, set its `ca_file`.",
  ],
  request_denied: ["The host would not send the request."],
  redirect_not_followed: [
    "The target pointed somewhere else.",
    "Set the target's `url` to where it lives.",
  ],
  reply_too_large: ["The target's reply is past the limit.", "Read a smaller resource."],
  unreadable_reply: ["The target's reply is not a record in JSON."],
};

/**
 * The gap for each of the host's failures, and when to look again.
 * @type {Record<string, [string, number?]>}
 */
const FAILURES = {
  denied: ["request_denied"],
  too_large: ["reply_too_large"],
  unreadable: ["target_error"],
  timeout: ["target_timeout", LATER_MS],
  tls: ["tls_failed", LATER_MS],
  unreachable: ["target_unreachable", LATER_MS],
};

/** Evidence that is missing. Throw it, with `lookAgainMs` if a later look may close it. */
export class Gap extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {number} [lookAgainMs]
   */
  constructor(code, message, lookAgainMs) {
    super(message);
    this.code = code;
    this.lookAgainMs = lookAgainMs;
  }
}

/**
 * Says what the target holds. The core weighs that against the report.
 * @param {wit.Found} state
 * @param {string} code
 * @param {string} message
 * @returns {wit.Observation}
 */
export function found(state, code, message) {
  return {
    readBack: { found: state, code, message },
    reasons: [],
    change: "not-observed",
    locators: [],
    differences: [],
  };
}

/**
 * An argument, percent-encoded as one segment of a path.
 * @param {Table} args
 * @param {string} name
 */
export function segment(args, name) {
  const value = args[name];
  const text =
    typeof value === "string" || typeof value === "bigint" || Number.isSafeInteger(value)
      ? String(value)
      : "";
  if (["", ".", ".."].includes(text) || text.includes(REDACTED)) {
    throw new Gap(
      "unresolved_template",
      `The argument \`${name}\` is missing, or cannot name a record.`,
    );
  }
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/**
 * GETs a path below the target's `url`. `undefined` if it is not found.
 * @param {string} path
 */
export function getJson(path) {
  const { status, headers, body } = ask(`GET ${path}`, () =>
    send({
      method: "get",
      path,
      headers: [["accept", "application/json"]],
      body: new Uint8Array(),
    }),
  );
  const answered = `GET ${path} answered ${status}`;
  if (status === 404 || status === 410) {
    if (!new TextDecoder().decode(body).trimStart().startsWith("<")) return undefined;
    // A proxy or a wrong URL gives that too.
    throw new Gap("unreadable_reply", `${answered} with a web page.`);
  }
  if (status === 200 || status === 203) {
    try {
      return parse(new TextDecoder("utf-8", { fatal: true }).decode(body));
    } catch (error) {
      throw new Gap("unreadable_reply", `${answered}, but the reply cannot be read: ${error}.`);
    }
  }
  const retryAfter = new Map(headers).get("retry-after");
  const later = /^\d{1,9}$/.test(retryAfter ?? "") ? Number(retryAfter) * 1000 : LATER_MS;
  if (status === 429 || (status === 403 && retryAfter))
    throw new Gap("rate_limited", `${answered}: too many requests.`, later);
  if (status === 401 || status === 403)
    throw new Gap("access_denied", `${answered}: the reader may not see it.`, later);
  if (status >= 500 || [202, 408, 423, 425].includes(status))
    throw new Gap("target_error", `${answered}.`, later);
  if (status >= 300 && status < 400)
    throw new Gap("redirect_not_followed", `${answered}, a redirect that was not followed.`);
  throw new Gap("unreadable_reply", `${answered}, not a record.`);
}

/**
 * A reader without rights is also told "not found". So that counts only if it can read `container`.
 * @param {string} path
 * @param {string} container
 */
export function proveAbsence(path, container) {
  if (getJson(container) === undefined)
    throw new Gap("absence_unproven", `${path} was not found, but neither was ${container}.`);
}

/**
 * Reads below the target's `folder`. `undefined` if nothing is there.
 * @param {string} path
 */
export const readEntry = (path) => ask("A read", () => read(path));

/**
 * @template T
 * @param {string} label
 * @param {() => T} capability
 */
function ask(label, capability) {
  try {
    return capability();
  } catch (error) {
    const { code, message } = members(Object(error).payload);
    if (typeof code !== "string") throw error;
    const [gap, later] = FAILURES[code] ?? ["target_error", LATER_MS];
    throw new Gap(gap, `${label} failed: ${message}.`, later);
  }
}

/**
 * @param {About & Connector} plugin
 * @returns {typeof import("attestor:api/observer@0.1.0")}
 */
export function connector(plugin) {
  const {
    capabilities,
    writes,
    reads = [],
    level = "l1",
    checkSettings = takeNone,
    interpret,
    lookBefore,
    observe,
  } = plugin;
  const verbs = [...writes, ...reads].map((name) => ({ name, writes: writes.includes(name) }));
  const codes = { ...CODES, ...plugin.codes };
  return {
    describe: () =>
      traced(() => ({ ...description({ ...plugin, codes }), level, verbs, capabilities })),
    checkSettings: (settings) => traced(() => checkSettings(settingsOf(settings))),
    interpret: (call) => ({
      locators: [],
      ...orOnGap(
        () => interpret?.(callOf(call)),
        () => undefined,
      ),
    }),
    lookBefore: (call) =>
      orOnGap(
        () => lookBefore?.(callOf(call)),
        (gap) => void log(`No before-look: ${gap.message}`),
      ),
    observe: (call, before) => orOnGap(() => observe(callOf(call), before), observationOf),
  };
}

/** @param {Settings} settings */
function takeNone({ target, rule }) {
  only(target, [], ["target"]);
  only(rule, [], ["rule"]);
}

/** @param {wit.Settings} settings */
const settingsOf = ({ target, rule }) => ({ target: table(target), rule: table(rule) });

/**
 * @param {import("attestor:api/observer@0.1.0").Call} call
 * @returns {Call}
 */
const callOf = ({ action, settings, now }) => ({
  action,
  args: table(action.arguments),
  settings: settingsOf(settings),
  now,
});

/**
 * @param {Gap} gap
 * @returns {wit.Observation}
 */
function observationOf({ code, message, lookAgainMs }) {
  return {
    reasons: [{ level: "l1", class: "gap", code, message }],
    lookAgainMs: lookAgainMs === undefined ? undefined : BigInt(Math.ceil(lookAgainMs)),
    change: "not-observed",
    locators: [],
    differences: [],
  };
}

/**
 * @template T
 * @param {() => T} run
 * @param {(gap: Gap) => T} instead
 */
function orOnGap(run, instead) {
  return traced(() => {
    try {
      return run();
    } catch (error) {
      if (error instanceof Gap) return instead(error);
      throw error;
    }
  });
}

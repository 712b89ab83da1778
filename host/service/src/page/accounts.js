// The three accounts of an action: what was declared, reported and observed.
import { card, element, facts, named, quiet, table } from "./dom.js";
import { jsonBlock, prose } from "./excerpt.js";
import { written } from "./json.js";
import { linkTo } from "./route.js";
import { mark } from "./words.js";

/** @typedef {import("./verify.js").Proven} Proven */

const CLASSES = {
  pass: { mark: "✓", tone: "good" },
  violation: { mark: "✕", tone: "bad" },
  gap: { mark: "?", tone: "unsure" },
  note: { mark: "i", tone: "plain" },
};

/** @param {Proven} proven */
export function declared({ deed, evidence }) {
  const action = evidence?.action;
  return card(
    "Declared",
    facts([
      ["Verb", named(deed.verb)],
      ["Target", named(deed.target)],
      ["Actor", deed.actor && named(deed.actor)],
      ["Token", evidence?.submitter ? named(evidence.submitter) : evidence?.isSubmitted && "The service's own"],
      [
        "Undoes",
        evidence?.undoes && element("a", { href: linkTo({ action: evidence.undoes }) }, named(evidence.undoes)),
      ],
      ["Trace", action?.trace && named(action.trace)],
      ["At", action?.at],
      ["Arguments", jsonBlock(action?.arguments)],
      ["Claim", jsonBlock(action?.claim)],
      ["Rationale", prose(action?.rationale)],
      ["Authority basis", prose(action?.authorityBasis)],
      ["Proposed action", prose(action?.proposedAction)],
    ]),
    action &&
      quiet("Declared intent (rationale, authority basis and proposed action) is kept, and never moves a verdict."),
  );
}

/** @param {Proven} proven */
export function reported({ deed, evidence }) {
  const report = evidence?.action.report;
  const outcome = report?.outcome ?? deed.outcome;
  if (outcome === null) return card("Reported", quiet("There is no report, so nothing shows an attempt."));
  return card(
    "Reported",
    facts([
      ["Outcome", outcome],
      ["Reread as", outcome.toLowerCase() !== deed.outcome && deed.outcome],
      ["Source", report?.source && named(report.source)],
      ["Output", jsonBlock(report?.output)],
      ["Output schema", jsonBlock(report?.outputSchema)],
    ]),
  );
}

/**
 * @param {Proven} proven
 * @param {import("./api.js").Codes} codes
 */
export function observed({ deed, evidence }, codes) {
  /** @param {string} code */
  const meaningOf = (code) =>
    [code, ...deed.digests.components.map((it) => `${it.name}/${code}`)].map((it) => codes[it]?.meaning).find(Boolean);
  const reasons = (evidence?.finding ?? deed).reasons.map((reason) =>
    element(
      "li",
      { class: CLASSES[reason.class].tone },
      mark(CLASSES[reason.class].mark),
      element(
        "div",
        {},
        prose(reason.message ?? meaningOf(reason.code) ?? reason.code.replaceAll("_", " ")),
        quiet(
          `${reason.level} ${reason.class} · `,
          element("code", {}, reason.code),
          reason.message &&
            meaningOf(reason.code) &&
            reason.message !== meaningOf(reason.code) &&
            `: ${meaningOf(reason.code)}`,
        ),
      ),
    ),
  );
  const account = evidence?.finding.observed;
  return card("Observed", element("ul", { class: "marked" }, ...reasons), ...(account ? counts(account) : []));
}

/** @param {import("./evidence.js").Account} account */
function counts({ changes, notifications }) {
  const tables = changes.map((it) => [
    element("span", {}, named(it.table), it.truncated && " (truncated)", it.dropped && " (dropped)"),
    ...[it.inserted, it.updated, it.deleted].map(written),
  ]);
  const channels = notifications.map(([channel, sent]) => [named(channel), written(sent)]);
  return [
    tables.length > 0
      ? table("Rows changed", ["Table", "Inserted", "Updated", "Deleted"], tables)
      : quiet("No changed rows were observed."),
    channels.length > 0 && table("Notifications", ["Channel", "Notifications"], channels),
  ];
}

// One action: its verdict, the three accounts, its deeds and their proof.
import { declared, observed, reported } from "./accounts.js";
import { getAction, getCodes, getRequest, getRows, hasStatus, listRequests } from "./api.js";
import { approvalCard } from "./approval.js";
import { deedsCard } from "./deeds.js";
import { diff } from "./diff.js";
import { announce, element, facts, legible, named, quiet } from "./dom.js";
import { excerpt, prose } from "./excerpt.js";
import { KEEPS_DIGITS } from "./json.js";
import { proofCard, proofSign } from "./proof.js";
import { fill, state } from "./region.js";
import { linkTo } from "./route.js";
import { FIRST_PAGE, changesCard } from "./rows.js";
import { undoCard } from "./undo.js";
import { verifyAction } from "./verify.js";
import { EFFECTS, LEVELS, badge, guardSignOf, mark, signOf } from "./words.js";

/** @typedef {import("./api.js").Caller} Caller */
/** @typedef {import("./route.js").View} View */
/** @typedef {import("./verify.js").Verification} Verification */

/**
 * Starts empty each time, so that an earlier pass never stands while a new check runs.
 * @param {HTMLElement} main
 * @param {View} view
 * @param {Caller} caller
 * @param {AbortSignal} left
 */
export async function showAction(main, view, caller, left) {
  const id = view.action ?? "";
  document.title = `${legible(id)} · Attestor`;
  const region = element("div", { class: "stack action" });
  const from = { today: "Today", approvals: "Approvals" }[view.view ?? ""] ?? "Actions";
  const back = element("a", { href: linkTo({ ...view, action: "", deed: "" }) }, from);
  main.replaceChildren(element("div", { class: "title" }, back, element("h1", { tabindex: "-1" }, named(id))), region);
  await fill(region, "the action", left, () => load(id, view, caller, left));
}

/**
 * @param {string} id
 * @param {View} view
 * @param {Caller} caller
 * @param {AbortSignal} left
 */
async function load(id, view, caller, left) {
  if (!caller.rights.includes("read")) {
    const { cards } = await changes(id, caller, true);
    return cards.length > 0
      ? cards
      : [state("No request has this id", quiet("This token may see only what awaits approval."))];
  }
  const action = await getAction(id).catch(unlessMissing);
  if (!action)
    return [state("No action has this id", quiet("Ids are compared exactly, with their letter case and spaces."))];
  const leaves = action.deeds.map((it) => it.leaf);
  if (leaves.length === 0) {
    const open = state(
      "This attempt is still open",
      quiet("It gets a deed when its report comes, or its lease lapses."),
    );
    const waits = (await listRequests()).some((it) => it.id === id);
    return [open, ...(waits ? (await changes(id, caller, true)).cards : [])];
  }

  const verification = await verifyAction(id, leaves);
  if (!left.aborted) announce(`${proofSign(verification).label}.`);
  const latest = verification.proven.at(-1);
  if (!latest) return [withheld(verification, leaves), proofCard(verification)];

  const shown = verification.proven.find((it) => String(it.deed.index) === view.deed) ?? latest;
  const { evidence, evidenceStep } = shown;
  const hasAsked = latest.deed.reasons.some((it) => it.code === "guard_awaiting_approval");
  const wasRelayed = Boolean(evidence?.finding.observed) || guardSignOf(latest.deed) !== undefined;
  const [{ cards, hasRows, hasCommitted }, codes] = await Promise.all([
    changes(id, caller, hasAsked, shown === latest && evidence !== undefined && wasRelayed),
    getCodes().catch(() => ({})),
  ]);
  const toLatest = element("a", { href: linkTo({ ...view, deed: "" }) }, `deed ${latest.deed.index}`);
  return [
    shown !== latest && notice(`Deed ${shown.deed.index} was amended. The latest verdict is in `, toLatest, "."),
    headline(shown, verification, shown === latest && action.deeds.at(-1)?.pending === true),
    evidenceStep.status !== "passed" &&
      notice(
        evidenceStep.text,
        evidence ? " All but the public deed rests on the service's word." : " Only the public deed is shown.",
      ),
    evidence && !KEEPS_DIGITS && notice("This browser rounds long numbers in arguments, claims and outputs."),
    // The rows show better what changed unasked.
    evidence && diff(evidence.finding.differences.filter((it) => !hasRows || it.expected !== null)),
    ...cards,
    hasCommitted && undoCard(id, left),
    element("div", { class: "columns" }, declared(shown), reported(shown), observed(shown, codes)),
    element(
      "div",
      { class: "columns" },
      deedsCard(
        verification.proven.map((it) => it.deed),
        shown.deed,
        view,
      ),
      proofCard(verification),
    ),
  ];
}

/** @param {unknown} error */
function unlessMissing(error) {
  if (!hasStatus(error, 404)) throw error;
  return undefined;
}

/**
 * The action's rows, and its request if it `hasAsked`.
 * @param {string} id
 * @param {Caller} caller
 * @param {boolean} hasAsked
 * @param {boolean} seesAll Whether the rows that committed are to be shown too.
 */
async function changes(id, caller, hasAsked, seesAll = false) {
  // Before the rows, so that an approval never covers more than they show.
  const request = hasAsked ? await getRequest(id).catch(unlessMissing) : undefined;
  const loadRows = (/** @type {Record<string, string>} */ query) =>
    getRows(id, seesAll ? "actions" : "approvals", query);
  const parts = seesAll || request?.findings ? await loadRows(FIRST_PAGE) : [];
  const cards = [
    parts.length > 0 && changesCard(parts, loadRows),
    request && approvalCard(request, caller, parts.length > 0),
  ];
  return {
    cards: cards.filter(Boolean),
    hasRows: parts.some((part) => part.tables.some((it) => it.kept > 0)),
    hasCommitted: parts.some((it) => it.committed),
  };
}

/** @param {import("./dom.js").Child[]} children */
const notice = (...children) => element("p", { class: "notice unsure" }, ...children);

/**
 * @param {import("./verify.js").Proven} proven
 * @param {Verification} verification
 * @param {boolean} isPending
 */
function headline({ deed, caveat, evidence }, verification, isPending) {
  const [sign, stopped] = [signOf(deed), guardSignOf(deed)];
  const effect = element("span", {}, `${EFFECTS[deed.effect]}. `, element("span", { class: "quiet" }, caveat));
  return element(
    "section",
    { class: `card headline ${sign.tone}`, "aria-label": "Verdict" },
    element(
      "header",
      {},
      element("h2", {}, mark(sign.mark), stopped?.label ?? `${LEVELS[deed.level]} · ${sign.label}`),
      badge(proofSign(verification)),
    ),
    prose(evidence?.finding.summary),
    facts([
      ["Effect", !stopped && effect],
      ["Pending", isPending && "Late evidence is awaited."],
      [stopped ? "Hint" : "Next", prose(evidence?.finding.advice)],
    ]),
  );
}

/**
 * @param {Verification} verification
 * @param {string[]} leaves
 */
function withheld(verification, leaves) {
  const sign = proofSign(verification);
  return element(
    "section",
    { class: `card headline ${sign.tone}`, "aria-label": "No verdict" },
    element("h2", {}, mark(sign.mark), sign.label),
    prose(verification.steps.at(-1)?.text),
    quiet("No verdict is shown, because this browser could not confirm what the service sent."),
    element("details", {}, element("summary", {}, "Show what it sent, unverified"), excerpt(leaves.join("\n"), "pre")),
  );
}

// The actions, newest first, under their filters and chart.
import { getCheckpoint, getCodes, getKnownValues, listActions, listAttempts } from "./api.js";
import { chart } from "./chart.js";
import { announce, element, named, quiet, table } from "./dom.js";
import { filterForm, queryOf } from "./filters.js";
import { follow } from "./follow.js";
import { alteration, fill, renew, state } from "./region.js";
import { linkTo } from "./route.js";
import { token } from "./stored.js";
import { loadBars } from "./timeline.js";
import { EFFECTS, badge, count, levelName, shellWord, signOf, time } from "./words.js";

/** @typedef {import("./api.js").Caller} Caller */
/** @typedef {import("./route.js").View} View */

const COLUMNS = ["Verdict", "Action", "Verb", "Target", "Actor", "Level", "Effect", "Sealed (UTC)"];

// Made once, so that a filter keeps the focus while its results change.
const filters = filterForm();
const chartRegion = element("section", { class: "card chart", "aria-label": "Verdicts over time" });
const listRegion = element("section", { class: "card actions", "aria-label": "List of actions" });
const attemptRegion = element("section", { class: "card attempts", "aria-label": "Open attempts" });
const page = element(
  "div",
  { class: "stack" },
  element("h1", { tabindex: "-1" }, "Actions"),
  filters.form,
  chartRegion,
  attemptRegion,
  listRegion,
);

/**
 * @param {HTMLElement} main
 * @param {View} view
 * @param {Caller} caller
 * @param {AbortSignal} left
 */
export async function showList(main, view, caller, left) {
  document.title = "Actions · Attestor";
  if (!page.isConnected) main.replaceChildren(page);
  filters.show(view);
  const loadChart = async () => {
    const { verdict, ...others } = queryOf(view);
    const [shown, all] = await Promise.all([loadBars(queryOf(view)), verdict ? loadBars(others) : undefined]);
    return chart(shown, view, (all ?? shown).bars);
  };
  const loadList = () => loadPage(view, queryOf(view), caller);
  const [checkpoint, attempts] = [getCheckpoint().catch(() => ""), listAttempts().catch(() => [])];
  const renewAll = () =>
    Promise.all([renew(chartRegion, left, loadChart), renew(listRegion, left, loadList), offerKnownValues(left)]);
  await Promise.all([
    fill(chartRegion, "the chart", left, async () => checkpoint.then(loadChart)),
    fill(listRegion, "the actions", left, async () => {
      await Promise.all([
        checkpoint,
        offerKnownValues(left),
        renew(attemptRegion, left, async () => openAttempts(await attempts)),
      ]);
      return loadList();
    }),
  ]);
  void follow(left, getCheckpoint, renewAll, await checkpoint);
  const readAttempts = async () => JSON.stringify((await listAttempts()).map((it) => it.id).sort());
  void follow(left, readAttempts, () => renew(attemptRegion, left, async () => openAttempts(await listAttempts())));
}

/** Drops what the last token read. */
export function forgetList() {
  for (const region of [chartRegion, attemptRegion, listRegion]) region.replaceChildren();
  filters.offer({});
}

/** @param {string} id */
export function focusRow(id) {
  [...listRegion.querySelectorAll("a")].find((link) => link.dataset.id === id)?.focus();
}

/**
 * The filters work without them.
 * @param {AbortSignal} left
 */
async function offerKnownValues(left) {
  const [known, codes] = await Promise.all([getKnownValues(), getCodes()]).catch(() => [{}, {}]);
  const names = new Set(Object.keys(codes).map((it) => it.split("/").at(-1) ?? it));
  if (!left.aborted) filters.offer({ ...known, code: [...names].sort() });
}

/** @param {import("./api.js").Attempt[]} attempts */
function openAttempts(attempts) {
  if (attempts.length === 0) return [];
  const rows = attempts.map((it) => [
    element("a", { href: linkTo({ action: it.id }) }, named(it.id)),
    named(it.verb),
    named(it.target),
    it.reported ? "It has answered, and is being checked" : "It has not answered",
  ]);
  const summary = element("summary", {}, `${count(attempts.length, "open attempt")}, with no deed yet`);
  return [element("details", {}, summary, table("Open attempts", ["Action", "Verb", "Target", "State"], rows))];
}

/**
 * @param {(import("./api.js").Listed | import("./api.js").Altered)[]} entries
 * @param {string} label
 * @param {View} view
 */
export function actionTable(entries, label, view) {
  const altered = entries.flatMap((it) => ("altered" in it ? [`Deed ${it.deed} is left out: ${it.altered}.`] : []));
  const rows = entries.flatMap((it) => ("leaf" in it ? [row(it, view)] : []));
  return [altered.length > 0 && alteration(...altered), rows.length > 0 && table(label, COLUMNS, rows)];
}

/**
 * @param {View} view
 * @param {Record<string, string>} query
 * @param {Caller} caller
 */
async function loadPage(view, query, caller) {
  // The service pages one way, so the view keeps each page's start to find its way back.
  const starts = view.before?.split(".") ?? [];
  const before = starts.at(-1);
  const { actions, altered = [], next } = await listActions({ ...query, ...(before && { before }) });
  announce(`${count(actions.length, "action")} shown.`);
  const isNarrowed = before !== undefined || Object.keys(query).length > 0;
  if (actions.length + altered.length === 0) return [isNarrowed ? noneFit() : noActions(caller)];

  /** @type {(label: string, to: string[]) => Node} */
  const turn = (label, to) => element("a", { class: "button", href: linkTo({ ...view, before: to.join(".") }) }, label);
  return [
    ...actionTable([...altered, ...actions], "Actions, newest first", view),
    element(
      "nav",
      { class: "pager", "aria-label": "Pages" },
      quiet(`${count(actions.length, "action")} on this page, as the service lists them. Open one to check its proof.`),
      starts.length > 1 && turn("Newest", []),
      starts.length > 0 && turn("Newer", starts.slice(0, -1)),
      next !== null && turn("Older", [...starts, String(next)]),
    ),
  ];
}

const noneFit = () => state("No action fits these filters", element("a", { href: "#" }, "Show all actions"));

/** @param {Caller} caller */
function noActions(caller) {
  const action = { verb: "add_note", target: "notes", report: { outcome: "success" } };
  const secret = caller.name === null ? "$(cat .attestor/token)" : "$TOKEN";
  const sample = [
    `curl ${shellWord(new URL("v1/actions", location.href).href)} -H 'content-type: application/json'`,
    ...(token.get() === null ? [] : [`-H "authorization: Bearer ${secret}"`]),
    `-d '${JSON.stringify(action)}'`,
  ];
  const where = caller.name === null ? "in the service's folder" : "with TOKEN set to one that may submit";
  return state(
    "No actions yet",
    quiet(`Paste this into a shell, ${where}. The action appears here by itself.`),
    element("pre", { class: "value command" }, sample.join(" \\\n  ")),
  );
}

/**
 * @param {import("./api.js").Listed} action
 * @param {View} view
 */
function row({ leaf, summary, pending }, view) {
  /** @type {import("./verify.js").Deed} */
  const deed = JSON.parse(leaf);
  const tag = (/** @type {string} */ text) => element("span", { class: "tag" }, text);
  return [
    badge(signOf(deed)),
    element(
      "div",
      {},
      element("a", { href: linkTo({ ...view, action: deed.id, deed: "" }), "data-id": deed.id }, named(deed.id)),
      deed.amends !== null && tag("amended"),
      pending && tag("pending"),
      // The badge has said so, and a row has room only for the numbers.
      summary && quiet(summary.replace(/^Attestor stopped this \w+, so [^.]+\. /, "")),
    ),
    named(deed.verb),
    named(deed.target),
    deed.actor && named(deed.actor),
    levelName(deed.level),
    EFFECTS[deed.effect],
    time(deed.time),
  ];
}

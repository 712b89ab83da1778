// The actions, newest first, under their filters and chart.
import { listActions } from "./api.js";
import { chart } from "./chart.js";
import { announce, element, named, quiet, table } from "./dom.js";
import { filterForm, queryOf } from "./filters.js";
import { fill, state } from "./region.js";
import { linkTo } from "./route.js";
import { loadBars } from "./timeline.js";
import { EFFECTS, badge, count, levelName, signOf, time } from "./words.js";

/** @typedef {import("./route.js").View} View */

const COLUMNS = ["Verdict", "Action", "Verb", "Target", "Actor", "Level", "Effect", "Sealed (UTC)"];

// Made once, so that a filter keeps the focus while its results change.
const filters = filterForm();
const chartRegion = element("section", { class: "card chart", "aria-label": "Verdicts over time" });
const listRegion = element("section", { class: "card actions", "aria-label": "List of actions" });
const page = element(
  "div",
  { class: "stack" },
  element("h1", { tabindex: "-1" }, "Actions"),
  filters.form,
  chartRegion,
  listRegion,
);

/**
 * @param {HTMLElement} main
 * @param {View} view
 * @param {AbortSignal} left
 */
export async function showList(main, view, left) {
  document.title = "Actions · Attestor";
  if (!page.isConnected) main.replaceChildren(page);
  filters.show(view);
  const query = queryOf(view);
  await Promise.all([
    fill(chartRegion, "the chart", left, async () => chart(await loadBars(query), view)),
    fill(listRegion, "the actions", left, () => loadPage(view, query)),
  ]);
}

/** @param {string} id */
export function focusRow(id) {
  [...listRegion.querySelectorAll("a")].find((link) => link.dataset.id === id)?.focus();
}

/**
 * @param {View} view
 * @param {Record<string, string>} query
 */
async function loadPage(view, query) {
  // The service pages one way, so the view keeps each page's start to find its way back.
  const starts = view.before?.split(".") ?? [];
  const before = starts.at(-1);
  const { actions, next } = await listActions({ ...query, ...(before && { before }) });
  announce(`${count(actions.length, "action")} shown.`);
  if (actions.length === 0) return [emptyState(before !== undefined || Object.keys(query).length > 0)];

  /** @type {(label: string, to: string[]) => Node} */
  const turn = (label, to) => element("a", { class: "button", href: linkTo({ ...view, before: to.join(".") }) }, label);
  return [
    table(
      "Actions, newest first",
      COLUMNS,
      actions.map((action) => row(action, view)),
    ),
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

/** @param {boolean} narrowed */
function emptyState(narrowed) {
  if (narrowed) return state("No action fits these filters", element("a", { href: "#" }, "Show all actions"));
  const code = (/** @type {string} */ text) => element("code", {}, text);
  return state(
    "No actions yet",
    quiet("Send one to ", code("POST /v1/actions"), ", or run ", code("attestor check FILE"), "."),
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
      summary && quiet(summary),
    ),
    named(deed.verb),
    named(deed.target),
    deed.actor && named(deed.actor),
    levelName(deed.level),
    EFFECTS[deed.effect],
    time(deed.time),
  ];
}

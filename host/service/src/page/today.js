// The day so far: what was stopped, what did not match, and the commonest gaps.
import { getCheckpoint, getSummary } from "./api.js";
import { card, element, named, quiet } from "./dom.js";
import { follow } from "./follow.js";
import { actionTable } from "./list.js";
import { fill, renew } from "./region.js";
import { linkTo } from "./route.js";
import { STOPPED, VERDICTS, count, grouped, startOfToday } from "./words.js";

/** @typedef {import("./api.js").Listed | import("./api.js").Altered} Entry */
/** @typedef {{ code: string, target: string, count: number, meaning: string | null, advice: string | null, line: string | null }} Gap */
/** @typedef {{ counts: Record<string, number>, awaiting: string[], stopped: Entry[], mismatches: Entry[], gaps: Gap[] }} Summary */

/** @param {Record<string, string>} filters */
const toList = (filters) => linkTo({ ...filters, last: "today" });

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} left
 */
export async function showToday(main, left) {
  document.title = "Today · Attestor";
  const region = element("div", { class: "stack" });
  main.replaceChildren(element("div", { class: "stack" }, element("h1", { tabindex: "-1" }, "Today"), region));
  const load = async () => sections(await getSummary({ since: startOfToday() }));
  await fill(region, "the day", left, load);
  const read = async () => startOfToday() + (await getCheckpoint());
  void follow(left, read, () => renew(region, left, load));
}

/** @param {Summary} summary */
function sections({ counts, awaiting, stopped, mismatches, gaps }) {
  const totals = Object.entries({ ...VERDICTS, STOPPED }).map(([verdict, { label }]) =>
    element(
      "li",
      {},
      element("a", { href: toList({ verdict }) }, element("b", {}, grouped(counts[verdict] ?? 0)), ` ${label}`),
    ),
  );
  const queue = element(
    "a",
    { href: linkTo({ view: "approvals" }) },
    `Awaiting approval: ${count(awaiting.length, "action")}`,
  );
  return [
    card(
      "Since midnight",
      element("ul", { class: "totals", "aria-label": "Totals" }, ...totals),
      quiet("What was stopped also counts under the verdict on its report."),
      awaiting.length > 0 && element("p", { class: "notice bad" }, queue),
    ),
    listed("Stopped", stopped, counts.STOPPED ?? 0, "STOPPED"),
    listed("Mismatches", mismatches, counts.MISMATCH ?? 0, "MISMATCH"),
    card(
      "The commonest gaps",
      gaps.length > 0 ? element("ol", { class: "gaps" }, ...gaps.map(gap)) : quiet("None today."),
    ),
  ];
}

/** @type {(title: string, entries: Entry[], total: number, verdict: string) => Node} */
function listed(title, entries, total, verdict) {
  const made = card(
    title,
    ...actionTable(entries, title, { view: "today" }),
    total === 0 && quiet("None today."),
    total > entries.length &&
      quiet(`${entries.length} of ${grouped(total)}. `, element("a", { href: toList({ verdict }) }, "Show all")),
  );
  made.classList.add("actions");
  return made;
}

/** @param {Gap} found */
const gap = ({ code, target, count: actions, meaning, advice, line }) =>
  element(
    "li",
    {},
    element(
      "p",
      {},
      element("a", { href: toList({ code, target }) }, count(actions, "action"), " on ", named(target)),
      `: ${meaning ?? code}`,
    ),
    quiet(element("code", {}, code), advice && ` · ${advice}`),
    line && element("pre", { class: "value command" }, line),
  );

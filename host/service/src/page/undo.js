// The plan of an undo. Only the command line applies one.
import { getUndoPlan } from "./api.js";
import { button, card, element, named, quiet } from "./dom.js";
import { fill } from "./region.js";
import { FIRST_PAGE, tableRows } from "./rows.js";
import { count, shellWord } from "./words.js";

/**
 * @typedef {object} Plan
 * @property {string[]} obstacles
 * @property {{ row: string, why: string }[]} conflicts
 * @property {number} conflictCount
 * @property {string[]} notRestored
 * @property {boolean} hasTriggers
 * @property {boolean} switchesTriggersOff
 */
/** @typedef {{ plan: Plan, tables: import("./rows.js").TableRows[] }} UndoPlan */

const VERBS = { insert: "to insert again", update: "to set back", delete: "to delete", truncate: "", drop: "" };
const MOST_CONFLICTS = 20;

/**
 * It reads the database, so it waits until it is asked for.
 * @param {string} id
 * @param {AbortSignal} left
 */
export function undoCard(id, left) {
  const region = element("div", { class: "stack", tabindex: "-1" });
  const ask = button("Show the undo plan", () => {
    ask.replaceWith(region);
    region.focus({ preventScroll: true });
    void fill(region, "the plan", left, async () => shown(id, await getUndoPlan(id, FIRST_PAGE)));
  });
  const made = card("Undo", ask);
  made.classList.add("changes");
  return made;
}

/**
 * @param {string} id
 * @param {UndoPlan} undo
 */
function shown(id, { plan, tables }) {
  const refusal = (/** @type {string} */ why) => element("p", { class: "notice bad" }, `It cannot be undone. ${why}`);
  if (plan.obstacles.length > 0) return [refusal(plan.obstacles.join(" "))];
  const conflicts = plan.conflicts
    .slice(0, MOST_CONFLICTS)
    .map((it) => element("li", {}, named(it.row), ` ${it.why}.`));
  const triggers = plan.switchesTriggersOff
    ? "Triggers and rules are switched off for it. Foreign keys are still checked."
    : "Triggers stay on, so the undo is stopped if one does more than this.";
  return [
    ...(conflicts.length > 0
      ? [refusal(`Others have since written to ${count(plan.conflictCount, "row")}.`), element("ul", {}, ...conflicts)]
      : [
          element("p", {}, "Nothing has been run. To restore these rows, run:"),
          element("pre", { class: "value command" }, `attestor undo --apply -- ${shellWord(id)}`),
        ]),
    ...[...(plan.hasTriggers ? [triggers] : []), ...plan.notRestored].map((it) => quiet(it)),
    ...tables.map((it, at) =>
      tableRows(it, at, VERBS[it.operation], async (query) => (await getUndoPlan(id, query)).tables),
    ),
  ];
}

// What was expected, against what was found.
import { button, card, element, named, quiet, table } from "./dom.js";
import { excerpt } from "./excerpt.js";
import { count } from "./words.js";

/** @typedef {import("./evidence.js").Difference} Difference */

const FIRST_ROWS = 10;

/** @type {{ side: "before" | "expected" | "observed", label: string, tone: string }[]} */
const SIDES = [
  { side: "before", label: "Before", tone: "plain" },
  { side: "expected", label: "Expected", tone: "good" },
  { side: "observed", label: "Observed", tone: "bad" },
];

/** @param {Difference[]} differences */
export function diff(differences) {
  if (differences.length === 0) return null;
  const sides = SIDES.filter(({ side }) => side === "observed" || differences.some((it) => it[side] !== null));
  const columns = ["Field", ...sides.map((it) => it.label)];
  /** @param {Difference[]} some */
  const tableOf = (some) =>
    table(
      "Differences",
      columns,
      some.map((it) => row(it, sides)),
    );

  const first = tableOf(differences.slice(0, FIRST_ROWS));
  const more = button(`Show all ${count(differences.length, "difference")}`, () => {
    const all = tableOf(differences);
    first.replaceWith(all);
    all.tabIndex = -1;
    all.focus({ preventScroll: true });
    more.remove();
  });
  const made = card("Diff", first, differences.length > FIRST_ROWS && more);
  made.classList.add("diff");
  return made;
}

/**
 * @param {Difference} difference
 * @param {typeof SIDES} sides
 */
function row(difference, sides) {
  const { subject, field, expected } = difference;
  const values = sides.map(({ side, tone }) => {
    // It is JSON text already, so its digits are as they were recorded.
    const json = difference[side];
    if (json !== null) return element("div", { class: tone }, excerpt(json, "pre"));
    return quiet(side === "observed" && expected !== null ? "(missing)" : "(not recorded)");
  });
  return [element("code", {}, subject && named(subject), subject && " ", named(field)), ...values];
}

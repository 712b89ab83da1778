// An action's deeds in order, and the public facts of the one that is shown.
import { card, element, facts, named } from "./dom.js";
import { linkTo } from "./route.js";
import { badge, levelName, signOf, time } from "./words.js";

/** @typedef {import("./verify.js").Deed} Deed */

/**
 * @param {Deed[]} deeds
 * @param {Deed} shown
 * @param {import("./route.js").View} view
 */
export function deedsCard(deeds, shown, view) {
  const history = deeds.map((deed) =>
    element(
      "li",
      {},
      element(
        "a",
        { href: linkTo({ ...view, deed: String(deed.index) }), "aria-current": deed === shown && "true" },
        `Deed ${deed.index}`,
      ),
      badge(signOf(deed)),
      element(
        "span",
        { class: "quiet" },
        deed.amends === null ? "First deed" : `Amends deed ${deed.amends}`,
        " · ",
        time(deed.time),
        " UTC",
      ),
    ),
  );
  return card(
    "Deeds",
    element("ol", { class: "history" }, ...history),
    facts([
      ["Verdict", element("code", {}, shown.verdict)],
      ["Effect", element("code", {}, shown.effect)],
      ["Level", levelName(shown.level)],
      ["Required", levelName(shown.required)],
      ["Rule", shown.rule && named(shown.rule)],
      ["Revision", shown.revision && named(shown.revision)],
      ["Evidence digest", element("code", {}, shown.digests.evidence)],
      ["Core digest", element("code", {}, shown.digests.core)],
    ]),
  );
}

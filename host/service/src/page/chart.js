// Verdicts over time: totals, stacked bars, and the same numbers as a table.
import { element, quiet, table } from "./dom.js";
import { linkTo } from "./route.js";
import { sum, totalOf } from "./timeline.js";
import { VERDICTS, VERDICT_NAMES, count, grouped } from "./words.js";

/** @typedef {import("./timeline.js").Bar} Bar */
/** @typedef {import("./route.js").View} View */

/** From the baseline up, where trouble is easiest to compare. */
const STACK = /** @type {const} */ (["MISMATCH", "UNVERIFIABLE", "VERIFIED"]);

/** @param {import("./timeline.js").Counts} counts */
const spoken = (counts) => VERDICT_NAMES.map((it) => `${VERDICTS[it].label}: ${grouped(counts[it])}`).join(", ");

/**
 * @param {import("./timeline.js").Timeline} timeline
 * @param {View} view
 * @param {Bar[]} ofEveryVerdict For the legend, which leads to the other verdicts.
 */
export function chart({ bars, scale, cut }, view, ofEveryVerdict) {
  const totals = sum(bars);
  const tallest = Math.max(...bars.map(totalOf));
  const width = scale.perBar === 1 ? scale.period : count(scale.perBar, scale.period);
  /** @param {Bar | undefined} bar */
  const label = (bar) =>
    bar &&
    new Date(bar.start)
      .toISOString()
      .slice(0, scale.period === "day" ? 10 : 16)
      .replace("T", " ");
  /** @param {Bar} bar */
  const zoom = (bar) =>
    linkTo({
      ...view,
      before: "",
      last: "",
      since: new Date(bar.start).toISOString(),
      until: new Date(bar.end).toISOString(),
    });

  const title = element("h2", {}, "Verdicts over time");
  const head = element("div", { class: "chart-head" }, title, legend(sum(ofEveryVerdict), view));
  if (tallest === 0) return [head, element("p", { class: "state quiet" }, "No verdicts to count.")];

  const description = `${count(totalOf(totals), "action")}, counted per ${width} from ${label(bars[0])} UTC. ${spoken(totals)}.`;
  // The table has the same links for a keyboard or a screen reader.
  const columns = bars.map((bar) =>
    element(
      "a",
      { href: zoom(bar), title: `${label(bar)} UTC\n${spoken(bar)}`, tabindex: "-1", "aria-hidden": "true" },
      ...segments(bar, tallest),
    ),
  );
  const rows = bars
    .filter((bar) => totalOf(bar) > 0)
    .map((bar) => [element("a", { href: zoom(bar) }, label(bar)), ...VERDICT_NAMES.map((it) => grouped(bar[it]))]);
  return [
    head,
    element(
      "div",
      { class: "plot", role: "img", "aria-label": description },
      element("span", { class: "peak" }, `${grouped(tallest)} per ${width}`),
      ...columns,
    ),
    element(
      "div",
      { class: "axis", "aria-hidden": "true" },
      element("span", {}, label(bars[0])),
      element("span", {}, `${label(bars.at(-1))} UTC`),
    ),
    cut && quiet("Earlier actions may be left out of the chart and its totals. Choose a time range to count them."),
    element(
      "details",
      {},
      element("summary", {}, "Show as a table"),
      table(`Verdicts per ${width}`, ["From (UTC)", ...VERDICT_NAMES.map((it) => VERDICTS[it].label)], rows),
    ),
  ];
}

/**
 * @param {import("./timeline.js").Counts} totals
 * @param {View} view
 */
function legend(totals, view) {
  /** @type {(verdict: string, total: number, label: string, swatch?: Node) => Node} */
  const entry = (verdict, total, label, swatch) =>
    element(
      "li",
      {},
      element(
        "a",
        { href: linkTo({ ...view, before: "", verdict }), "aria-current": verdict === view.verdict && "true" },
        swatch,
        element("b", {}, grouped(total)),
        ` ${label}`,
      ),
    );
  const verdicts = VERDICT_NAMES.map((it) =>
    entry(it, totals[it], VERDICTS[it].label, element("span", { class: `swatch ${VERDICTS[it].tone}` })),
  );
  return element("ul", { class: "totals", "aria-label": "Totals" }, entry("", totalOf(totals), "in all"), ...verdicts);
}

/**
 * @param {Bar} bar
 * @param {number} tallest
 */
function segments(bar, tallest) {
  return STACK.filter((verdict) => bar[verdict] > 0).map((verdict) => {
    const segment = element("span", { class: `swatch ${VERDICTS[verdict].tone}` });
    segment.style.height = `${(100 * bar[verdict]) / tallest}%`;
    return segment;
  });
}

// The form that narrows the list, and the query that it stands for.
import { element, onSubmit } from "./dom.js";
import { go } from "./route.js";
import { LEVELS, STOPPED, VERDICTS, startOfToday } from "./words.js";

/** @typedef {import("./route.js").View} View */

const HOUR_MS = 3_600_000;
const RANGES = [
  { name: "1h", label: "Last hour", hours: 1 },
  { name: "24h", label: "Last 24 hours", hours: 24 },
  { name: "7d", label: "Last 7 days", hours: 7 * 24 },
  { name: "30d", label: "Last 30 days", hours: 30 * 24 },
];
const TODAY = "today";
const CUSTOM = "custom";
const EXACT = ["verdict", "level", "target", "verb", "actor", "code"];

/**
 * @param {View} view
 * @returns {Record<string, string>}
 */
export function queryOf(view) {
  const query = Object.fromEntries(
    Object.entries(view).filter(([name]) => [...EXACT, "since", "until"].includes(name)),
  );
  const range = RANGES.find((it) => it.name === view.last);
  if (range) query.since ??= new Date(Date.now() - range.hours * HOUR_MS).toISOString();
  if (view.last === TODAY) query.since ??= startOfToday();
  return query;
}

/**
 * @param {string} any
 * @param {[string, string][]} options
 */
const select = (any, options) =>
  element(
    "select",
    {},
    element("option", { value: "" }, any),
    ...options.map(([value, label]) => element("option", { value }, label)),
  );

const textInput = () =>
  element("input", { placeholder: "Any", autocomplete: "off", autocapitalize: "off", spellcheck: "false" });

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
function field(label, control) {
  control.id = `filter-${label.replace(/\W/g, "").toLowerCase()}`;
  return element("div", { class: "field" }, element("label", { for: control.id }, label), control);
}

/** @param {string | undefined} instant */
function inputTime(instant) {
  const date = new Date(instant ?? NaN);
  return Number.isNaN(date.getTime()) ? "" : date.toISOString().slice(0, 19);
}

/** @param {HTMLInputElement} input */
const instantOf = (input) => (input.value ? new Date(input.valueAsNumber).toISOString() : "");

export function filterForm() {
  const exact = {
    verdict: select(
      "Any",
      Object.entries({ ...VERDICTS, STOPPED }).map(([name, it]) => [name, it.label]),
    ),
    level: select(
      "Any",
      Object.entries(LEVELS).map(([name, label]) => [name, `${label} (${name})`]),
    ),
    target: textInput(),
    verb: textInput(),
    actor: textInput(),
    code: textInput(),
  };
  const lists = /** @type {const} */ (["target", "verb", "actor", "code"]).map((name) => {
    exact[name].setAttribute("list", `known-${name}`);
    return { name, list: element("datalist", { id: `known-${name}` }) };
  });
  /** @type {Record<string, string[]>} */
  let known = {};
  const range = select("All time", [
    [TODAY, "Today"],
    ...RANGES.map((it) => /** @type {[string, string]} */ ([it.name, it.label])),
    [CUSTOM, "Between…"],
  ]);
  const timeInput = () => element("input", { type: "datetime-local", step: "1", max: "9999-12-31T23:59:59" });
  const [since, until] = [timeInput(), timeInput()];
  const between = element("div", { class: "between" }, field("From (UTC)", since), field("Before (UTC)", until));
  const clear = element("a", { href: "#" }, "Clear");
  const form = element(
    "form",
    { class: "filters", "aria-label": "Filters" },
    field("Verdict", exact.verdict),
    field("Level", exact.level),
    field("Target", exact.target),
    field("Verb", exact.verb),
    field("Actor", exact.actor),
    field("Reason code", exact.code),
    field("Time", range),
    ...lists.map((it) => it.list),
    between,
    element("div", { class: "apply" }, element("button", {}, "Apply"), clear),
  );

  function apply() {
    // A name may really have a space at its end.
    const tidy = (/** @type {string} */ name, /** @type {string} */ text) =>
      known[name]?.includes(text) ? text : text.trim();
    const chosen = Object.fromEntries(Object.entries(exact).map(([name, it]) => [name, tidy(name, it.value)]));
    go({
      ...chosen,
      last: range.value,
      ...(range.value === CUSTOM && { since: instantOf(since), until: instantOf(until) }),
    });
  }
  onSubmit(form, apply);
  // The link alone would leave text that was typed and not yet applied.
  clear.addEventListener("click", (event) => {
    event.preventDefault();
    go({});
  });
  for (const control of [exact.verdict, exact.level, range]) control.addEventListener("change", apply);

  /** @param {View} view */
  function show(view) {
    for (const [name, control] of Object.entries(exact)) control.value = view[name] ?? "";
    range.value = view.since || view.until ? CUSTOM : (view.last ?? "");
    since.value = inputTime(view.since);
    until.value = inputTime(view.until);
    between.hidden = range.value !== CUSTOM;
  }

  /** @param {Record<string, string[]>} values */
  function offer(values) {
    known = values;
    for (const { name, list } of lists) {
      list.replaceChildren(...(values[name] ?? []).map((value) => element("option", { value })));
    }
  }
  return { form, show, offer };
}

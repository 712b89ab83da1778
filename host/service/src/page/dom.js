// Builds elements. A string only ever becomes text.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | boolean>} Attributes */

// What is invisible or reorders its neighbours. The joiners stay, since some scripts and emoji need them.
const UNSEEN = /(?![\n\t]|\u200c|\u200d)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** @param {string} character */
function escaped(character) {
  const units = character.split("").map((unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"));
  return units.map((unit) => `\\u${unit}`).join("");
}

/** @param {string} text */
export const legible = (text) => text.replace(UNSEEN, escaped);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [attribute, value] of Object.entries(attributes)) {
    if (value !== false) made.setAttribute(attribute, value === true ? "" : value);
  }
  setChildren(made, ...children);
  return made;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function setChildren(parent, ...children) {
  parent.replaceChildren(...children.flatMap((it) => (it ? [typeof it === "string" ? legible(it) : it] : [])));
}

/**
 * A one-line value from an action, whose direction of writing does not spread.
 * @param {string} text
 */
export const named = (text) => element("bdi", {}, text.replace(/[\n\t]/g, escaped));

/**
 * @param {string} label
 * @param {() => void} press
 */
export function button(label, press) {
  const made = element("button", { type: "button" }, label);
  made.addEventListener("click", press);
  return made;
}

/**
 * @param {HTMLFormElement} form
 * @param {() => void} submit
 */
export function onSubmit(form, submit) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return form;
}

/**
 * Terms and their values. One with no value is left out.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const rows = pairs.flatMap(([term, value]) =>
    value ? [element("div", {}, element("dt", {}, term), element("dd", {}, value))] : [],
  );
  return element("dl", { class: "facts" }, ...rows);
}

/**
 * The roles are stated because a narrow screen restyles tables, and some browsers then drop them.
 * @param {string} label
 * @param {string[]} columns
 * @param {Child[][]} rows
 */
export function table(label, columns, rows) {
  const head = element("tr", { role: "row" }, ...columns.map((it) => element("th", { role: "columnheader" }, it)));
  const body = element("tbody");
  for (const row of rows) {
    const cells = row.map((cell, at) => element("td", { role: "cell", "data-label": columns[at] ?? "" }, cell));
    body.append(element("tr", { role: "row" }, ...cells));
  }
  return element("table", { role: "table", "aria-label": label }, element("thead", {}, head), body);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) =>
  element("section", { class: "card", "aria-label": title }, element("h2", {}, title), ...children);

/** @param {Child[]} children */
export const quiet = (...children) => element("p", { class: "quiet" }, ...children);

/**
 * An element that index.html has.
 * @param {string} selector
 */
export const fixture = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Tells a screen reader what changed away from the focus.
 * @param {string} text
 */
export const announce = (text) => setChildren(fixture("#announcement"), text);

// Long values, cut short until they are asked for. An action may hold megabytes.
import { button, element, setChildren } from "./dom.js";
import { written } from "./json.js";
import { count } from "./words.js";

const MOST_CHARACTERS = 800;
const MOST_LINES = 20;

/**
 * @param {string} text
 * @param {"pre" | "p"} tag
 */
export function excerpt(text, tag) {
  const start = text.slice(0, MOST_CHARACTERS).split("\n", MOST_LINES).join("\n");
  if (start === text) return element(tag, { class: "value" }, text);
  const shown = element(tag, { class: "value", tabindex: "-1" }, `${start}…`);
  const more = button(`Show all ${count(text.length, "character")}`, () => {
    setChildren(shown, text);
    shown.focus({ preventScroll: true });
    more.remove();
  });
  return element("div", {}, shown, more);
}

/** @param {string | null | undefined} text */
export const prose = (text) => text && excerpt(text, "p");

/** @param {unknown} value */
export const jsonBlock = (value) => value !== undefined && excerpt(written(value), "pre");

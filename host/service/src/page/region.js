// A part of the page that is loading, has failed, or has its content.
import { hasStatus, messageOf } from "./api.js";
import { button, element, quiet, setChildren } from "./dom.js";
import { reload } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const state = (title, ...children) =>
  element("div", { class: "state" }, element("strong", {}, title), ...children);

/**
 * What the region held stays, dimmed, until the answer comes. A 401 is thrown on, for the token prompt.
 * @param {HTMLElement} region
 * @param {string} subject
 * @param {AbortSignal} left Aborted once another view is asked for.
 * @param {() => Promise<Child[]>} load
 */
export async function fill(region, subject, left, load) {
  region.ariaBusy = "true";
  if (!region.hasChildNodes()) region.append(element("p", { class: "state quiet" }, `Loading ${subject}…`));
  const children = await load().catch((error) => {
    if (hasStatus(error, 401)) throw error;
    const failure = state(`Could not load ${subject}`, quiet(messageOf(error)), button("Try again", reload));
    failure.role = "alert";
    return [failure];
  });
  if (left.aborted) return;
  setChildren(region, ...children);
  region.ariaBusy = null;
}

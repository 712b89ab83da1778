// A part of the page that is loading, has failed, or has its content.
import { Refusal, hasStatus, messageOf } from "./api.js";
import { button, element, quiet, setChildren } from "./dom.js";
import { reload } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const state = (title, ...children) =>
  element("div", { class: "state" }, element("strong", {}, title), ...children);

/** @param {string[]} findings */
export const alteration = (...findings) =>
  element(
    "div",
    { class: "notice bad altered", role: "alert" },
    element("strong", {}, "The ledger has been altered"),
    ...findings.map((it) => element("p", {}, it)),
    element("p", {}, "Do not rely on what is missing here. Run ", element("code", {}, "attestor log verify"), "."),
  );

/**
 * Replaces what the region holds with no sign of loading, and keeps the focus on the same link.
 * @param {HTMLElement} region
 * @param {AbortSignal} left
 * @param {() => Promise<Child[]>} load
 */
export async function renew(region, left, load) {
  const children = await load();
  if (left.aborted) return;
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const wasOpen = region.querySelector("details")?.open === true;
  setChildren(region, ...children);
  region.querySelector("details")?.toggleAttribute("open", wasOpen);
  const controls = /** @type {HTMLElement[]} */ ([...region.querySelectorAll("a, button, summary")]);
  const isSame = (/** @type {Element} */ it) =>
    it.localName === focused?.localName && it.getAttribute("href") === focused.getAttribute("href");
  controls.find(isSame)?.focus({ preventScroll: true });
}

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
    if (error instanceof Refusal && error.isAltered) return [alteration(`The service says: ${error.message}.`)];
    const failure = state(`Could not load ${subject}`, quiet(messageOf(error)), button("Try again", reload));
    failure.role = "alert";
    return [failure];
  });
  if (left.aborted) return;
  setChildren(region, ...children);
  region.ariaBusy = null;
}

// Shows the view that the hash names, and keeps the focus somewhere useful.
import { showAction } from "./action.js";
import { getCaller, hasStatus } from "./api.js";
import { countWaiting, showQueue } from "./approval.js";
import { element, fixture, onSubmit } from "./dom.js";
import { focusRow, forgetList, showList } from "./list.js";
import { fill } from "./region.js";
import { currentView, go, linkTo, reload } from "./route.js";
import { token } from "./stored.js";
import { showToday } from "./today.js";
import { showTokenPrompt } from "./token.js";

/** @typedef {import("./route.js").View} View */

const main = fixture("main");
let showing = new AbortController();
/** @type {View | undefined} */
let previous;
/** @type {{ secret: string | null, caller: import("./api.js").Caller } | undefined} */
let known;

/**
 * Asks who the token is, once for each. Nothing that another token read stays on the page.
 * @param {AbortSignal} left
 */
async function identify(left) {
  const secret = token.get();
  if (known?.secret === secret) return known.caller;
  known = undefined;
  forgetList();
  fixture("#waiting").hidden = true;
  const region = element("div");
  main.replaceChildren(region);
  /** @type {import("./api.js").Caller | undefined} */
  let caller;
  await fill(region, "the page", left, async () => {
    caller = await getCaller();
    return [];
  });
  if (caller && !left.aborted) known = { secret, caller };
  return known?.caller;
}

/**
 * @param {View} view
 * @param {import("./api.js").Caller} caller
 * @param {AbortSignal} left
 */
function start(view, caller, left) {
  const name = caller.rights.includes("read") ? (view.view ?? "") : "approvals";
  for (const link of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("#views a"))) {
    link.hidden = !caller.rights.includes("read") && link.dataset.view !== name;
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
  void countWaiting(left);
  if (view.action) return showAction(main, view, caller, left);
  if (name === "approvals") return showQueue(main, left);
  return name === "today" ? showToday(main, left) : showList(main, view, caller, left);
}

async function show() {
  showing.abort();
  showing = new AbortController();
  const left = showing.signal;
  const { token: given, ...view } = currentView();
  if (given) {
    token.set(given);
    // It leaves the address bar and the history, so that a copied link does not carry it.
    history.replaceState(null, "", linkTo(view));
  }
  const from = previous;
  previous = view;
  fixture("#forget").hidden = token.get() === null;
  try {
    const caller = known?.secret === token.get() ? known.caller : await identify(left);
    if (!caller || left.aborted) return;
    if (!caller.rights.some((it) => it === "read" || it === "approve")) return showTokenPrompt(main, caller);
    const loaded = start(view, caller, left);
    const heading = fixture("h1");
    const moved = from !== undefined && ["action", "before", "view"].some((it) => from[it] !== view[it]);
    if (moved && !document.activeElement?.closest(".filters")) {
      scrollTo(0, 0);
      heading.focus({ preventScroll: true });
    }
    await loaded;
    if (left.aborted || !from) return;
    // What had the focus may have been replaced.
    if (document.activeElement === document.body) heading.focus({ preventScroll: true });
    if (from.action && !view.action && document.activeElement === heading) focusRow(from.action);
  } catch (error) {
    if (!hasStatus(error, 401)) throw error;
    if (left.aborted) return;
    known = undefined;
    showTokenPrompt(main);
  }
}

const opener = /** @type {HTMLFormElement} */ (fixture("#open"));
onSubmit(opener, () => {
  go({ ...currentView(), action: String(new FormData(opener).get("id")), deed: "" });
  opener.reset();
});
fixture("#refresh").addEventListener("click", reload);
fixture("#forget").addEventListener("click", () => {
  token.set(null);
  // Drops all that the token was used to read.
  location.reload();
});
addEventListener("hashchange", show);
await show();

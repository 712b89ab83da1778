// Shows the view that the hash names, and keeps the focus somewhere useful.
import { showAction } from "./action.js";
import { hasStatus } from "./api.js";
import { fixture, onSubmit } from "./dom.js";
import { focusRow, showList } from "./list.js";
import { currentView, go, linkTo, reload } from "./route.js";
import { token } from "./stored.js";
import { showTokenPrompt } from "./token.js";

const main = fixture("main");
let showing = new AbortController();
/** @type {import("./route.js").View | undefined} */
let previous;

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

  const loaded = view.action ? showAction(main, view, left) : showList(main, view, left);
  const heading = fixture("h1");
  const moved = from !== undefined && (from.action !== view.action || from.before !== view.before);
  if (moved && !document.activeElement?.closest(".filters")) {
    scrollTo(0, 0);
    heading.focus({ preventScroll: true });
  }
  try {
    await loaded;
  } catch (error) {
    if (!hasStatus(error, 401)) throw error;
    if (!left.aborted) showTokenPrompt(main);
    return;
  }
  if (left.aborted || !from) return;
  // What had the focus may have been replaced.
  if (document.activeElement === document.body) heading.focus({ preventScroll: true });
  if (from.action && !view.action && document.activeElement === heading) focusRow(from.action);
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

// What the browser checked, and with whose key.
import { button, card, element, onSubmit, quiet } from "./dom.js";
import { reload } from "./route.js";
import { ownKey } from "./stored.js";
import { badge, mark } from "./words.js";

/** @typedef {import("./verify.js").Verification} Verification */

const SIGNS = {
  passed: { mark: "✓", label: "Passed", tone: "good" },
  failed: { mark: "✕", label: "Failed", tone: "bad" },
  unchecked: { mark: "?", label: "Not checked", tone: "unsure" },
};

/** @param {Verification} verification */
export function proofSign({ status, proven, keyIsOwn }) {
  const labels = {
    passed: `Proof holds under ${keyIsOwn ? "your key" : "this service's key"}`,
    failed: "Proof fails",
    unchecked: proven.length > 0 ? "Evidence not checked" : "Proof not checked",
  };
  return { ...SIGNS[status], label: labels[status] };
}

/** @param {Verification} verification */
export function proofCard(verification) {
  const steps = verification.steps.map(({ status, text }) =>
    element(
      "li",
      { class: SIGNS[status].tone },
      mark(SIGNS[status].mark),
      element("span", {}, element("span", { class: "spoken" }, `${SIGNS[status].label}: `), text),
    ),
  );
  return card(
    "Proof",
    element("p", {}, badge(proofSign(verification))),
    element("ul", { class: "marked" }, ...steps),
    keyForm(verification),
    quiet(
      "This page and its verifier come from the service too, and a proof cannot show that no amendment was held back. To rely on neither, run ",
      element("code", {}, "attestor log verify DIR --key KEY"),
      " on an export.",
    ),
  );
}

/** @param {Verification} verification */
function keyForm({ key, keyIsOwn }) {
  /** @param {string | null} chosen */
  function use(chosen) {
    ownKey.set(chosen);
    reload();
  }
  const input = element("input", {
    required: true,
    pattern: ".*\\S.*",
    placeholder: "name+id+key",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const source = keyIsOwn
    ? "This is the key that you gave. This browser remembers it."
    : "The key came from this same service, so it does not show who signed. Get the key from its holder, and paste it here.";
  const form = element(
    "form",
    { class: "key" },
    key && element("code", {}, key),
    key && element("p", {}, source),
    element("label", {}, "Your own key", input),
    element("button", {}, "Use this key"),
    keyIsOwn && button("Forget my key", () => use(null)),
  );
  return onSubmit(form, () => use(input.value.trim()));
}

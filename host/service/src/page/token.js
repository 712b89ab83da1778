// Asks for a token when the service wants one.
import { element, fixture, onSubmit, quiet } from "./dom.js";
import { reload } from "./route.js";
import { token } from "./stored.js";

/**
 * @param {HTMLElement} main
 * @param {import("./api.js").Caller} [caller] Given if the token is good, and has no right that the page can use.
 */
export function showTokenPrompt(main, caller) {
  const refused = token.get() !== null;
  const why = caller
    ? `That token has only these rights: ${caller.rights.join(", ")}. The page needs one with “read” or “approve”.`
    : "The service did not accept that token.";
  token.set(null);
  fixture("#forget").hidden = true;
  const input = element("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    // A header can hold nothing else.
    pattern: "\\s*[!-~]+\\s*",
    title: "ASCII characters, with no spaces",
  });
  const form = element(
    "form",
    { class: "card token" },
    element("h1", {}, "This service needs a token"),
    refused && element("p", { class: "notice bad", role: "alert" }, why),
    element("label", {}, "Token", input),
    element("button", { class: "primary" }, "Continue"),
    quiet("It is sent only to this service, and is kept until you close this tab."),
  );
  onSubmit(form, () => {
    token.set(input.value.trim());
    reload();
  });
  document.title = "Token · Attestor";
  main.replaceChildren(form);
  input.focus();
}

// What awaits approval, and a person's answer to one request.
import { getRequest, listRequests, messageOf, sendAnswer } from "./api.js";
import { announce, button, card, element, fixture, named, quiet, setChildren } from "./dom.js";
import { excerpt, prose } from "./excerpt.js";
import { follow } from "./follow.js";
import { fill, renew, state } from "./region.js";
import { linkTo } from "./route.js";
import { shellWord, time } from "./words.js";

/**
 * @typedef {object} Request
 * @property {string} id
 * @property {string} target
 * @property {string} verb
 * @property {string | null} actor
 * @property {string} asked
 * @property {"waiting" | "approved" | "denied" | "used"} state
 * @property {boolean} isOwn This token submitted it.
 * @property {string} [by]
 * @property {string} [expires]
 * @property {string} [usedBy]
 * @property {string | null} [submitter] This and the rest are private.
 * @property {string[]} [findings]
 * @property {string} [arguments]
 * @property {string} [digest]
 */

const readIds = async () => JSON.stringify((await listRequests()).map((it) => it.id));

/**
 * Keeps the number beside "Approvals" up to date.
 * @param {AbortSignal} left
 */
export async function countWaiting(left) {
  const update = async () => {
    const { length } = await listRequests();
    if (left.aborted) return;
    setChildren(fixture("#waiting"), String(length));
    fixture("#waiting").hidden = length === 0;
  };
  await update().catch(() => {});
  await follow(left, readIds, update);
}

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} left
 */
export async function showQueue(main, left) {
  document.title = "Approvals · Attestor";
  const region = element("section", { "aria-label": "Awaiting approval" });
  main.replaceChildren(element("div", { class: "stack" }, element("h1", { tabindex: "-1" }, "Approvals"), region));
  const load = async () => {
    const requests = await listRequests();
    const none = state(
      "Nothing awaits approval",
      quiet('Under guard = "ask", a write that the guard stops comes here.'),
    );
    return [requests.length > 0 ? element("ul", { class: "queue" }, ...requests.map(queued)) : none];
  };
  await fill(region, "the requests", left, load);
  void follow(left, readIds, () => renew(region, left, load));
}

/** @param {Request} request */
const queued = (request) =>
  element(
    "li",
    { class: "card" },
    element("a", { href: linkTo({ view: "approvals", action: request.id }) }, named(request.id)),
    origin(request),
    ...(request.findings ?? []).map((it) => element("p", {}, it)),
  );

/** @param {Request} request */
const origin = ({ verb, target, actor, submitter, asked }) =>
  quiet(
    named(verb),
    " on ",
    named(target),
    actor && element("span", {}, ", by ", named(actor)),
    submitter && element("span", {}, ", with the token ", named(submitter)),
    ", at ",
    time(asked),
    " UTC",
  );

/**
 * @param {Request} request
 * @param {import("./api.js").Caller} caller
 * @param {boolean} hasRows Without any, the call's arguments are what is approved.
 */
export function approvalCard(request, caller, hasRows) {
  const answer = element("div", { class: "stack", tabindex: "-1" });
  /** @param {Request} current */
  const show = (current) => setChildren(answer, standing(current), controls(current));
  /** @param {Request} current */
  function controls(current) {
    if (current.state === "used") return null;
    if (current.isOwn || !caller.rights.includes("approve")) {
      const why = current.isOwn ? "This token submitted the action" : "This token lacks the right “approve”";
      const command = element(
        "pre",
        { class: "value command" },
        `attestor approve --by NAME -- ${shellWord(current.id)}`,
      );
      return (
        current.state === "waiting" && element("div", {}, quiet(`${why}. Use another, or run at a terminal:`), command)
      );
    }
    const name = element("input", { required: caller.name === null, autocomplete: "name", pattern: ".*\\S.*" });
    const problem = element("p", { class: "notice bad", role: "alert", hidden: true });
    /** @param {"approve" | "deny"} verb */
    async function send(verb) {
      if (!name.reportValidity() || answer.ariaBusy) return;
      answer.ariaBusy = "true";
      try {
        // The digest is that of what this page has shown.
        await sendAnswer(request.id, verb, { by: name.value.trim(), digest: request.digest });
        show(await getRequest(request.id));
        answer.focus();
        announce(verb === "approve" ? "Approved." : "Denied.");
      } catch (error) {
        setChildren(problem, messageOf(error));
        problem.hidden = false;
      }
      answer.ariaBusy = null;
    }
    const all = current.findings?.length ?? 1;
    const approve = button(all > 1 ? `Approve all ${all}, once each` : "Approve once", () => void send("approve"));
    approve.classList.add("primary");
    const fields = element(
      "div",
      { class: "controls" },
      caller.name === null && element("label", {}, "Your name", name),
      current.state !== "approved" && approve,
      current.state !== "denied" &&
        button(current.state === "approved" ? "Deny after all" : "Deny", () => void send("deny")),
    );
    return element("div", { class: "stack" }, fields, problem);
  }
  show(request);
  const call = !hasRows && request.arguments !== undefined && excerpt(request.arguments, "pre");
  return card("Approval", origin(request), ...(request.findings ?? []).map(prose), call, answer);
}

/** @param {Request} request */
function standing({ state: now, by = "", expires = "", usedBy = "" }) {
  /** @type {(tone: string, ...children: import("./dom.js").Child[]) => Node} */
  const notice = (tone, ...children) => element("p", { class: `notice ${tone}` }, ...children);
  switch (now) {
    case "approved":
      return notice(
        "good",
        "Approved by ",
        named(by),
        ". The same may be sent once more until ",
        time(expires),
        " UTC, if it does no more than this.",
      );
    case "denied":
      return notice(
        "plain",
        "Denied by ",
        named(by),
        ". The same is refused without asking until ",
        time(expires),
        " UTC.",
      );
    case "used":
      return notice(
        "plain",
        "The approval has been used, by ",
        element("a", { href: linkTo({ action: usedBy }) }, named(usedBy)),
        ".",
      );
    default:
      return notice(
        "unsure",
        "It awaits approval. An approval lasts an hour, and lets the same through once if it does no more than this.",
      );
  }
}

import { Gap, connector, found, getJson, members, proveAbsence, segment } from "./attestor.js";

export const observer = connector({
  name: "plugin-name",
  version: "0.1.0",
  capabilities: ["http"],
  writes: ["close_ticket"],
  codes: { ticket_state: ["The ticket's state was read back."] },

  // Say only what the target holds. Attestor weighs that against what the agent reported.
  observe({ action, args }) {
    if (action.verb !== "close_ticket") {
      throw new Gap("unknown_tool", `The connector does not know \`${action.verb}\`.`);
    }
    const path = `/tickets/${segment(args, "id")}`;
    const ticket = getJson(path);
    if (ticket === undefined) {
      proveAbsence(path, "/tickets?limit=1");
      return found("other", "ticket_state", `${path} was not found.`);
    }

    const { state } = members(ticket);
    if (typeof state !== "string") throw new Gap("unreadable_reply", `${path} has no \`state\`.`);
    if (state === "closed") return found("intended", "ticket_state", `${path} is closed.`);
    return found("other", "ticket_state", `${path} is ${state}.`);
  },
});

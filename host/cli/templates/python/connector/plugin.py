from attestor import (
    Call,
    Connector,
    Found,
    Gap,
    Observation,
    found,
    get_json,
    members,
    prove_absence,
    segment,
)


class Observer(Connector):
    name = "plugin-name"
    version = "0.1.0"
    capabilities = ["http"]
    writes = ["close_ticket"]
    codes = {"ticket_state": ["The ticket's state was read back."]}

    # Say only what the target holds. Attestor weighs that against what the agent reported.
    def after(self, call: Call, before: str | None) -> Observation:
        if call.action.verb != "close_ticket":
            raise Gap("unknown_tool", f"The connector does not know `{call.action.verb}`.")
        path = f"/tickets/{segment(call.args, 'id')}"
        ticket = get_json(path)
        if ticket is None:
            prove_absence(path, "/tickets?limit=1")
            return found(Found.OTHER, "ticket_state", f"{path} was not found.")

        state = members(ticket).get("state")
        if not isinstance(state, str):
            raise Gap("unreadable_reply", f"{path} has no `state`.")
        if state == "closed":
            return found(Found.INTENDED, "ticket_state", f"{path} is closed.")
        return found(Found.OTHER, "ticket_state", f"{path} is {state}.")

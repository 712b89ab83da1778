from attestor import BadSetting, Call, Check, Objection, Observation, Table, only, violation


class Reviewer(Check):
    name = "plugin-name"
    version = "0.1.0"
    codes = {"argument_missing": ["The action lacks an argument that is required."]}

    def validate(self, settings: Table) -> None:
        only(settings, ["required"])
        if not isinstance(settings.get("required"), str):
            raise BadSetting(["required"], "`required` must be given, as the name of an argument")

    def objections(self, call: Call, observations: list[Observation]) -> list[Objection]:
        name = str(call.settings["required"])
        if call.args.get(name) is None:
            return [violation("argument_missing", f"The action has no `{name}`.")]
        return []

import { BadSetting, check, only, violation } from "./attestor.js";

export const reviewer = check({
  name: "plugin-name",
  version: "0.1.0",
  codes: { argument_missing: ["The action lacks an argument that is required."] },

  checkSettings(settings) {
    only(settings, ["required"]);
    if (typeof settings.required !== "string") {
      throw new BadSetting(["required"], "`required` must be given, as the name of an argument");
    }
  },

  review({ args, settings }) {
    const name = String(settings.required);
    const isMissing = args[name] === undefined || args[name] === null;
    return isMissing ? [violation("argument_missing", `The action has no \`${name}\`.`)] : [];
  },
});

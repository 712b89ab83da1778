import { fields, flag, oneOf, record } from "./arguments.js";
import { withSharedCore } from "./core.js";
import { InputError } from "./errors.js";
import type { Decision, Effect, EffectFacts, EffectState, Level, Reason, Verdict } from "./types.js";

const LEVELS = ["L0", "L1", "L2"] as const;
const CLASSES = ["pass", "gap", "violation", "note"] as const;
const OUTCOMES = ["success", "failure", "refused", "unknown"] as const;
const FACTS = ["outcome", "writes", "confirmed", "changed", "unchanged", "missing"] as const;

function coreLevel(value: unknown, what: string): Lowercase<Level> {
  return oneOf(value, LEVELS, what).toLowerCase() as Lowercase<Level>;
}

function publicName(coreName: string): string {
  return coreName.toUpperCase().replaceAll("-", "_");
}

/** The verdict that these reasons give. It takes them on trust. */
export async function decide(reasons: readonly Reason[], required: Level): Promise<Decision> {
  if (!Array.isArray(reasons)) throw new InputError("the reasons must be an array");
  const coreReasons = Array.from(reasons, (given) => {
    const reason = record(given, "a reason");
    return {
      level: coreLevel(reason.level, "a reason's level"),
      class: oneOf(reason.class, CLASSES, "a reason's class"),
      code: "",
      message: "",
    };
  });
  const least = coreLevel(required, "the required level");
  const { verdict, level } = await withSharedCore((core) => core.judge.decide(coreReasons, least));
  return { verdict: publicName(verdict) as Verdict, level: publicName(level) as Level };
}

/** The effect state that these facts give, and what it does not show. */
export async function effectOf(facts: EffectFacts): Promise<EffectState> {
  const { outcome, writes, ...seen } = fields(facts, FACTS, "the facts");
  const observed = (name: keyof typeof seen) => seen[name] !== undefined && flag(seen[name], name);
  const coreFacts = {
    ...(outcome == null ? {} : { outcome: oneOf(outcome, OUTCOMES, "outcome") }),
    ...(writes == null ? {} : { writes: flag(writes, "writes") }),
    confirmed: observed("confirmed"),
    changed: observed("changed"),
    unchanged: observed("unchanged"),
    missing: observed("missing"),
  };
  return withSharedCore(({ judge }) => {
    const effect = judge.effectOf(coreFacts);
    return { effect: publicName(effect) as Effect, caveat: judge.caveat(effect) };
  });
}

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from ._core import interface, record
from ._errors import InputError
from ._types import Decision, EffectState, Level, Outcome, Reason, ReasonClass


def decide(reasons: Iterable[Reason], required: Level) -> Decision:
    """The verdict that these reasons give. It takes them on trust."""
    if not isinstance(reasons, Iterable) or isinstance(reasons, str | bytes | Mapping):
        raise InputError("the reasons must be a list")
    core_reasons = [record(_core_reason(it)) for it in reasons]
    least = _one_of(required, Level, "the required level").lower()
    with interface("judge") as judge:
        decision = judge.call("decide", core_reasons, least)
    return Decision(verdict=_public_name(decision.verdict), level=_public_name(decision.level))


def effect_of(
    *,
    outcome: Outcome | None = None,
    writes: bool | None = None,
    confirmed: bool = False,
    changed: bool = False,
    unchanged: bool = False,
    missing: bool = False,
) -> EffectState:
    """The effect state that these facts give, and what it does not show.

    outcome: None when nothing shows an attempt.
    writes: None when no rule or connector knows the verb.
    confirmed: the intended effect was cleanly observed at L1 or L2, with no violation.
    changed: a change log, or a read before and after, shows a change.
    unchanged: a complete observation shows no change.
    missing: a read-back shows the effect missing or different.
    """
    facts = {
        "outcome": None if outcome is None else _one_of(outcome, Outcome, "outcome"),
        "writes": None if writes is None else _flag(writes, "writes"),
        "confirmed": _flag(confirmed, "confirmed"),
        "changed": _flag(changed, "changed"),
        "unchanged": _flag(unchanged, "unchanged"),
        "missing": _flag(missing, "missing"),
    }
    with interface("judge") as judge:
        effect = judge.call("effect-of", record(facts))
        return EffectState(effect=_public_name(effect), caveat=judge.call("caveat", effect))


def _core_reason(reason: object) -> dict[str, str]:
    if not isinstance(reason, Mapping):
        raise InputError("a reason must be a dict")
    return {
        "level": _one_of(reason.get("level"), Level, "a reason's level").lower(),
        "class": _one_of(reason.get("class"), ReasonClass, "a reason's class"),
        "code": "",
        "message": "",
    }


def _one_of(value: object, literal: object, what: str) -> str:
    if not isinstance(value, str) or value not in get_args(literal):
        raise InputError(f"{what} must be one of {', '.join(get_args(literal))}")
    return value


def _flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{what} must be true or false")
    return value


def _public_name(core_name: str) -> Any:
    return core_name.upper().replace("-", "_")

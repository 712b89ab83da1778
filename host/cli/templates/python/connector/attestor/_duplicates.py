"""Tells a record that was made twice by accident from one that was repeated on purpose."""

from typing import NamedTuple

from wit_world.imports import history
from wit_world.imports.history import Order, OtherAction
from wit_world.imports.types import Class, Level, Outcome, Reason

from ._call import Call
from ._intent import Intent, Stored
from ._patience import Patience

CLOCK_SKEW_MS = 120_000
"""Clocks disagree, and some services keep whole minutes."""


class Creation(NamedTuple):
    intent: Intent
    call: Call
    patience: Patience
    earlier: list[str] | None
    """The recent records that were there before the tool ran."""
    began: int | None
    """When the tool ran, if that is known."""


def listed_from(began: int, patience: Patience) -> int:
    return began - patience.duplicate_window_ms - CLOCK_SKEW_MS


def duplicate_of(creation: Creation, record: Stored) -> Reason | None:
    intent, _, patience, _, began = creation
    if (created := record.created) is None:
        return _undated_twin_of(creation, record)
    if (recent := intent.recent(listed_from(min(began or created, created), patience))) is None:
        return _by_the_ledger_alone(creation)
    twins = [
        it
        for it in recent
        if it.id != record.id and intent.resembles(it)
        if it.created is not None and abs(it.created - created) <= patience.duplicate_window_ms
        if not intent.compared(it).differences
    ]
    if not twins:
        return None
    calls = _recent_calls(creation)
    # A bot may have added to a twin, so the ledger's word on its arguments counts for more.
    kept = (it for it in twins if calls or not intent.shows_other_arguments(it, record))
    dated = sorted(((it.created or 0, it.id) for it in kept), key=lambda it: it[0])
    return _weigh(creation, created, dated, calls)


def _undated_twin_of(creation: Creation, record: Stored) -> Reason | None:
    """With no dates, only a before-look tells a new twin from an old one."""
    intent, call, patience, earlier, began = creation
    twins = [
        it.id
        for it in intent.recent(listed_from(began or call.now, patience)) or []
        if it.id != record.id and intent.resembles(it)
        if not intent.compared(it).differences
    ]
    if not twins:
        return None
    new = [it for it in twins if it not in (earlier or [])]
    fact = f"{intent.subject} is the same as {(new or twins)[0]}"
    unexplained = _repeat(creation, f"{fact}, and nothing shows whether that was meant.")
    if earlier is None:
        return unexplained
    calls = _recent_calls(creation)
    if len(new) > sum(it.order == Order.LATER and not _left_nothing(it) for it in calls):
        message = f"{fact}, and both appeared during this call."
        return Reason(Level.L1, Class.VIOLATION, "duplicate_effect", message)

    # Only the ledger shows that an old twin may be recent.
    others = [it for it in calls if it.order != Order.LATER]
    if not others or new == twins:
        return None
    other = next((it for it in others if not _left_nothing(it)), others[0])
    if other.order == Order.EARLIER and other.outcome == Outcome.SUCCESS:
        return unexplained
    if "record_matches" in other.codes or "changed_despite_failure" in other.codes:
        kind, did = Class.VIOLATION, "had made its record"
    else:
        kind, did = Class.GAP, "may have made that one"
    message = f"{fact}, and this call repeats `{other.id}`, which {did}."
    return Reason(Level.L1, kind, "duplicate_effect", message)


def _weigh(
    creation: Creation, created: int, dated: list[tuple[int, str]], calls: list[OtherAction]
) -> Reason | None:
    intent, call, _, earlier, began = creation

    def effective(order: Order) -> list[OtherAction]:
        return [it for it in calls if it.order == order and not _left_nothing(it)]

    # A later twin is the later call's to answer for.
    later = sum(time > created for time, _ in dated)
    if earlier is not None and began is not None and call.now - began <= CLOCK_SKEW_MS:
        later = min(later, len(effective(Order.LATER)))
    if not (twins := dated[: len(dated) - later]):
        return None
    time, twin = twins[-1]
    apart = max(abs(time - created) // 1000, 1)
    fact = f"{intent.subject} is the same as {twin}, made within {apart} s of it"

    # One that seemed to leave nothing may have landed late, if no other accounts for the twin.
    retried = effective(Order.EARLIER) or [it for it in calls if it.order == Order.EARLIER]
    # A list that lags may have hidden an earlier call's record from the before-look.
    seen_before = sum(id in (earlier or []) for _, id in dated)
    if overlapping := effective(Order.OVERLAPPING):
        fault = f"the same call, `{overlapping[0].id}`, ran at the same time"
    elif retried and retried[0].outcome != Outcome.SUCCESS:
        fault = f"this call repeats `{retried[0].id}`, which failed or went unanswered"
    elif earlier is not None and len(twins) > max(seen_before, len(effective(Order.EARLIER))):
        fault = "both appeared during this call"
    else:
        return _repeat(creation, f"{fact}, and nothing shows whether that was meant.")
    return Reason(Level.L1, Class.VIOLATION, "duplicate_effect", f"{fact}, and {fault}.")


def _by_the_ledger_alone(creation: Creation) -> Reason:
    """For a service that has no list of the container."""
    for other in _recent_calls(creation):
        if other.order == Order.LATER or _left_nothing(other) or "value_mismatch" in other.codes:
            continue
        subject = creation.intent.subject
        message = f"{subject} may be the same as what the same call, `{other.id}`, made."
        if other.order == Order.EARLIER and other.outcome == Outcome.SUCCESS:
            return _repeat(creation, message)
        return Reason(Level.L1, Class.GAP, "duplicate_effect", message)
    message = "The service has no list to search, and the ledger has no call like this."
    return Reason(Level.L1, Class.NOTE, "duplicates_not_checked", message)


def _repeat(creation: Creation, message: str) -> Reason:
    kind = Class.NOTE if creation.patience.allows_repeats else Class.GAP
    return Reason(Level.L1, kind, "duplicate_effect", message)


def _recent_calls(creation: Creation) -> list[OtherAction]:
    since = (creation.began or creation.call.now) - creation.patience.duplicate_window_ms
    return [it for it in history.same_calls() if it.ended >= since]


def _left_nothing(call: OtherAction) -> bool:
    """Its own read-back found no record."""
    return "failure_confirmed" in call.codes or "record_not_found" in call.codes

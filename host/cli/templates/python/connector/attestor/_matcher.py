"""Ways to compare a value that was sent with the one that is stored."""

import re
from collections.abc import Callable
from datetime import datetime

from ._json import canonical_number, is_number, stringify

_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d)(?:(:\d\d)(?:[.,](\d{1,9}))?)?([Zz]|[+-]\d\d(?::?\d\d)?)",
    re.ASCII,
)


def _nanoseconds(text: object) -> int | None:
    if not (isinstance(text, str) and (parts := _TIME.fullmatch(text))) or parts[2] >= "24":
        return None
    try:
        time = datetime.fromisoformat(f"{parts[1]}T{parts[2]}{parts[3] or ''}{parts[5].upper()}")
    except ValueError:
        return None
    return int(time.timestamp()) * 10**9 + int((parts[4] or "").ljust(9, "0"))


def instant(text: object) -> int | None:
    """A time in RFC 3339, as milliseconds since the Unix epoch."""
    exact = _nanoseconds(text)
    return None if exact is None else exact // 10**6


def _members(items: object) -> object:
    return set(map(stringify, items)) if isinstance(items, list) else None


def _folded(text: object) -> object:
    # Through upper case, so that `ß` meets `SS` and both sigmas meet.
    return text.upper().lower() if isinstance(text, str) else None


def _number(value: object) -> object:
    return canonical_number(str(value)) if is_number(value) or isinstance(value, str) else None


# What each compares, which is None for a value of the wrong type, and what it needs.
_FORMS: dict[str, tuple[Callable[[object], object], str]] = {
    "exact": (stringify, ""),
    "set": (_members, "both must be lists"),
    "ignore_case": (_folded, "both must be strings"),
    "instant": (_nanoseconds, "both must be times with an offset"),
    "number": (_number, "both must be numbers"),
}

MATCHERS = [*_FORMS, "pattern", "contains", "items"]


def compare(matcher: str, expected: object, observed: object) -> bool | str:
    """Whether the two match, or else why they cannot be compared this way."""
    if expected is None or observed is None:
        return expected is observed
    if matcher == "contains":
        return _contains(expected, observed)
    if matcher == "items":
        if isinstance(expected, list) and isinstance(observed, list):
            return _pair_off(expected, observed)
        return "both must be lists"
    if matcher == "pattern":
        try:
            if isinstance(expected, str) and isinstance(observed, str):
                return re.fullmatch(expected, observed, re.ASCII) is not None
        except re.error:
            pass
        return "a pattern fits only a string"
    form, why = _FORMS[matcher]
    one, other = form(expected), form(observed)
    return why if one is None or other is None else one == other


def is_empty(value: object) -> bool:
    return value in (None, "", [], {})


def _contains(part: object, whole: object) -> bool | str:
    match part, whole:
        case _ if is_empty(part):
            pass
        case str(text), str(held):
            return text in held
        case (list(), list()) | (dict(), dict()):
            return _is_part(part, whole)
        case _, list():
            return _is_part([part], whole)
    return "a string, a list or an object must be searched for something that is not empty"


def _is_part(part: object, whole: object) -> bool:
    """Strings inside must be equal: a label `Web` is not there because `Website` is."""
    if isinstance(part, list) and isinstance(whole, list):
        return all(any(_is_part(one, it) for it in whole) for one in part)
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_part(one, whole[key]) for key, one in part.items())
    return stringify(part) == stringify(whole)


def _is_item(part: object, item: object) -> bool:
    """An object may have more members, but a list has no more items than were sent."""
    if isinstance(part, list) and isinstance(item, list):
        return _pair_off(part, item)
    if isinstance(part, dict) and isinstance(item, dict):
        return all(key in item and _is_item(one, item[key]) for key, one in part.items())
    return stringify(part) == stringify(item)


def _pair_off(parts: list[object], items: list[object]) -> bool:
    """A part may fit several items, so it gives its own up where a later part fits no other."""
    held: dict[int, object] = {}

    def place(part: object, tried: set[int]) -> bool:
        fitting = (at for at, item in enumerate(items) if _is_item(part, item))
        for at in sorted(fitting, key=lambda at: at in held):
            if at not in tried:
                tried.add(at)
                if at not in held or place(held[at], tried):
                    held[at] = part
                    return True
        return False

    return len(parts) == len(items) and all(place(part, set()) for part in parts)

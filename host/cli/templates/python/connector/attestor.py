"""Supplies the `observer` that wit/plugins.wit asks of a connector, and turns every read that
falls short of an answer into a gap that says why."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import observer
from wit_world.imports import files, http, types
from wit_world.imports.log import write as log
from wit_world.imports.types import Change, Found, Interpretation, Level, Observation

from attestor_common import (
    BadSetting,
    Table,
    check_with,
    members,
    only,
    parse,
    reason_codes,
    table,
    traced,
)

__all__ = [
    "BadSetting",
    "Call",
    "Change",
    "Connector",
    "Found",
    "Gap",
    "Interpretation",
    "Observation",
    "Settings",
]
__all__ += [
    "REDACTED",
    "Table",
    "found",
    "get_json",
    "log",
    "members",
    "only",
    "parse",
    "prove_absence",
    "read_entry",
    "segment",
]

REDACTED = "[redacted]"
"""What the host puts in place of a credential, in replies and in actions."""

_LATER_MS = 30_000
_LOOK_AGAIN = "Run `attestor amend` to look again."

_CODES = {
    "unknown_tool": ["The connector does not know this verb."],
    "unresolved_template": ["The action lacks a value that the connector needs."],
    "target_unreachable": ["The target could not be reached.", _LOOK_AGAIN],
    "target_timeout": ["The target did not answer in time.", _LOOK_AGAIN],
    "target_error": ["The target answered with an error.", _LOOK_AGAIN],
    "rate_limited": ["The target asked for a wait.", _LOOK_AGAIN],
    "access_denied": [
        "The target did not let the reader see the record.",
        "Give the target's credential the right to read.",
    ],
    "absence_unproven": [
        "The record was not found, but nothing shows that the reader would see it.",
        "Give the target's credential access to where the record is.",
    ],
    "tls_failed": [
        "The target's certificate was not accepted.",
        "If the target has a private CA, set its `ca_file`.",
    ],
    "request_denied": ["The host would not send the request."],
    "redirect_not_followed": [
        "The target pointed somewhere else.",
        "Set the target's `url` to where it lives.",
    ],
    "reply_too_large": ["The target's reply is past the limit.", "Read a smaller resource."],
    "unreadable_reply": ["The target's reply is not a record in JSON."],
}

# The gap for each of the host's failures, and when to look again.
_FAILURES = {
    "denied": ("request_denied", None),
    "too_large": ("reply_too_large", None),
    "unreadable": ("target_error", None),
    "timeout": ("target_timeout", _LATER_MS),
    "tls": ("tls_failed", _LATER_MS),
    "unreachable": ("target_unreachable", _LATER_MS),
}


@dataclass
class Settings:
    """The `with` tables of the configuration."""

    target: Table
    rule: Table


@dataclass
class Call:
    action: types.Action
    args: Table
    settings: Settings
    now: int


@dataclass
class Gap(Exception):
    """Evidence that is missing. Raise it, with `look_again_ms` if a later look may close it."""

    code: str
    message: str
    look_again_ms: int | None = None


def found(state: Found, code: str, message: str) -> Observation:
    """Says what the target holds. The core weighs that against the report."""
    return Observation(
        types.ReadBack(state, code, message), [], Change.NOT_OBSERVED, [], None, [], None, None
    )


def segment(args: Table, name: str) -> str:
    """An argument, percent-encoded as one segment of a path."""
    value = args.get(name)
    text = str(value) if type(value) in (str, int) else ""
    if text in ("", ".", "..") or REDACTED in text:
        raise Gap(
            "unresolved_template", f"The argument `{name}` is missing, or cannot name a record."
        )
    return quote(text, safe="")


def get_json(path: str) -> object:
    """GETs a path below the target's `url`. None if it is not found."""
    try:
        response = http.send(
            http.Request(http.Method.GET, path, [("accept", "application/json")], b"")
        )
    except Err as error:
        raise _gap_of(f"GET {path}", error.value) from None
    status = response.status
    answered = f"GET {path} answered {status}"
    if status in (404, 410):
        if response.body.lstrip().startswith(b"<"):
            # A proxy or a wrong URL gives that too.
            raise Gap("unreadable_reply", f"{answered} with a web page.")
        return None
    if status in (200, 203):
        try:
            value = parse(response.body.decode().removeprefix("\ufeff"))
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise Gap(
                "unreadable_reply", f"{answered}, but the reply cannot be read: {error}."
            ) from None
        # A reply of `null` must not pass for "not found".
        if value is not None:
            return value
    retry_after = dict(response.headers).get("retry-after", "")
    later = int(retry_after) * 1000 if re.fullmatch("[0-9]{1,9}", retry_after) else _LATER_MS
    if status == 429 or (status == 403 and retry_after):
        raise Gap("rate_limited", f"{answered}: too many requests.", later)
    if status in (401, 403):
        raise Gap("access_denied", f"{answered}: the reader may not see it.", later)
    if status >= 500 or status in (202, 408, 423, 425):
        raise Gap("target_error", f"{answered}.", later)
    if 300 <= status < 400:
        raise Gap("redirect_not_followed", f"{answered}, a redirect that was not followed.")
    raise Gap("unreadable_reply", f"{answered}, not a record.")


def prove_absence(path: str, container: str) -> None:
    """A reader without rights is also told "not found". It counts only if `container` is there."""
    if get_json(container) is None:
        raise Gap("absence_unproven", f"{path} was not found, but neither was {container}.")


def read_entry(path: str) -> bytes | list[str] | None:
    """A file's bytes or a folder's names, below the target's `folder`. None if it is missing."""
    try:
        entry = files.read(path)
    except Err as error:
        raise _gap_of("A read", error.value) from None
    return None if entry is None else entry.value


def _gap_of(label: str, failure: http.Failure | files.FileProblem) -> Gap:
    code, later = _FAILURES.get(failure.code, ("target_error", _LATER_MS))
    return Gap(code, f"{label} failed: {failure.message}.", later)


class Connector(exports.Observer):
    """Subclass it in plugin.py, under the name `Observer`."""

    name: str
    version: str
    capabilities: Sequence[str]
    writes: Sequence[str]
    """The verbs that write."""
    reads: Sequence[str] = ()
    """The verbs that only read."""
    codes: Mapping[str, Sequence[str]]
    """Each code's meaning, then any advice."""
    level = Level.L1

    def validate(self, settings: Settings) -> None:
        """Called when the configuration loads. By default no setting is taken."""
        only(settings.target, [], ["target"])
        only(settings.rule, [], ["rule"])

    def interpretation(self, call: Call) -> Interpretation:
        """What the action alone tells."""
        return Interpretation(None, None, [])

    def before(self, call: Call) -> str | None:
        """Looks at the target before the tool runs. The result comes back to `after`."""
        return None

    @abstractmethod
    def after(self, call: Call, before: str | None) -> Observation:
        """Looks at the target once there is a report."""

    # The host calls the rest.

    def describe(self) -> types.Description:
        with traced():
            verbs = [types.Verb(name, name in self.writes) for name in (*self.writes, *self.reads)]
            codes = reason_codes({**_CODES, **self.codes})
            return types.Description(
                self.name, self.version, verbs, self.level, codes, [*self.capabilities], [], None
            )

    def check_settings(self, settings: types.Settings) -> None:
        check_with(lambda: self.validate(_settings_of(settings)))

    def interpret(self, call: observer.Call) -> Interpretation:
        with traced():
            try:
                return self.interpretation(_call_of(call))
            except Gap:
                return Interpretation(None, None, [])

    def look_before(self, call: observer.Call) -> str | None:
        with traced():
            try:
                return self.before(_call_of(call))
            except Gap as gap:
                log(f"No before-look: {gap.message}")
                return None

    def observe(self, call: observer.Call, before: str | None) -> Observation:
        with traced():
            try:
                return self.after(_call_of(call), before)
            except Gap as gap:
                reason = types.Reason(Level.L1, types.Class.GAP, gap.code, gap.message)
                return Observation(
                    None, [reason], Change.NOT_OBSERVED, [], gap.look_again_ms, [], None, None
                )


def _settings_of(settings: types.Settings) -> Settings:
    return Settings(table(settings.target), table(settings.rule))


def _call_of(call: observer.Call) -> Call:
    return Call(call.action, table(call.action.arguments), _settings_of(call.settings), call.now)

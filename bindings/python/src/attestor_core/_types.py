from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Literal, NotRequired, TypeAlias, TypedDict

Level: TypeAlias = Literal["L0", "L1", "L2"]
ReasonClass: TypeAlias = Literal["pass", "gap", "violation", "note"]
Outcome: TypeAlias = Literal["success", "failure", "refused", "unknown"]
Verdict: TypeAlias = Literal["VERIFIED", "MISMATCH", "UNVERIFIABLE"]
Effect: TypeAlias = Literal[
    "INTENDED",
    "ATTEMPTED",
    "REPORTED_EFFECT",
    "UNKNOWN_EFFECT",
    "FAILED_EFFECT",
    "NO_EFFECT",
    "STATE_CHANGED",
    "VERIFIED_EFFECT",
]
CheckStatus: TypeAlias = Literal["passed", "failed", "not_judged", "not_made"]

# A file's text, or its bytes in UTF-8 or UTF-16.
Content: TypeAlias = str | bytes
FolderPath: TypeAlias = str | PathLike[str]

# As a deed or `--json` has it. Only `level` and `class` move a verdict.
Reason = TypedDict(
    "Reason",
    {"level": Level, "class": ReasonClass, "code": NotRequired[str], "message": NotRequired[str]},
)


@dataclass(frozen=True, kw_only=True)
class Decision:
    verdict: Verdict
    level: Level


@dataclass(frozen=True, kw_only=True)
class EffectState:
    """`caveat` says what the state does not show."""

    effect: Effect
    caveat: str


@dataclass(frozen=True, kw_only=True)
class Export:
    """An export that is not in a folder. `deeds` may be a binary file, or pieces cut anywhere."""

    checkpoint: Content
    deeds: Content | Iterable[bytes]


@dataclass(frozen=True, kw_only=True)
class VerifiedLog:
    """`signer_checked` is false when no key was given: then anyone could have made this log."""

    origin: str
    deeds: int
    signer_checked: bool


@dataclass(frozen=True, kw_only=True)
class Package:
    """A package that is not in a folder: that folder's name, and its files by theirs."""

    name: str
    files: Mapping[str, Content]


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    status: CheckStatus
    detail: str


@dataclass(frozen=True, kw_only=True)
class PackageReport:
    """Every check, whether or not it was made."""

    checks: tuple[Check, ...]

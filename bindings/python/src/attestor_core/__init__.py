"""Decides Attestor's verdicts, and verifies its exports, proofs and evidence packages."""

from ._core import CORE_SHA256
from ._errors import InputError, VerificationError
from ._judge import decide, effect_of
from ._log import verify_export, verify_proof
from ._package import verify_package
from ._types import (
    Check,
    CheckStatus,
    Decision,
    Effect,
    EffectState,
    Export,
    Level,
    Outcome,
    Package,
    PackageReport,
    Reason,
    ReasonClass,
    Verdict,
    VerifiedLog,
)

__all__ = [
    "CORE_SHA256",
    "Check",
    "CheckStatus",
    "Decision",
    "Effect",
    "EffectState",
    "Export",
    "InputError",
    "Level",
    "Outcome",
    "Package",
    "PackageReport",
    "Reason",
    "ReasonClass",
    "Verdict",
    "VerificationError",
    "VerifiedLog",
    "decide",
    "effect_of",
    "verify_export",
    "verify_package",
    "verify_proof",
]

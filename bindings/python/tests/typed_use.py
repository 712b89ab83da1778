"""Checked by mypy against the installed wheel."""

from pathlib import Path
from typing import assert_type

import attestor_core as core

assert_type(core.decide([{"level": "L1", "class": "pass"}], "L1").verdict, core.Verdict)
assert_type(core.effect_of(outcome="success", writes=True).effect, core.Effect)
with Path("deeds.jsonl").open("rb") as deeds:
    assert_type(core.verify_export(core.Export(checkpoint="", deeds=deeds)).signer_checked, bool)
report = core.verify_package(Path("package"), key="", case="case", log="export")
assert_type(report.checks[0].status, core.CheckStatus)

# With --strict, an ignore that is not needed is an error.
core.decide([], "l1")  # type: ignore[arg-type]

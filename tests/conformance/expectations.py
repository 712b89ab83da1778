"""Holds a runner's answer to its case."""

import json

CHECKS = [
    "root",
    "identity",
    "agreement",
    "unblocked",
    "seal",
    "affirmations",
    "bundle-digests",
    "completeness",
    "design-guard",
    "rebuilt-evidence",
    "snapshot-id",
    "replay",
]
SENTENCES = {"message", "caveat", "origin"}


def gist(answer):
    """In the form of a case's `expect`, where a check that is not named is `not_made`."""
    if "checks" not in answer:
        return {key: value for key, value in answer.items() if key not in SENTENCES}
    assert [it["name"] for it in answer["checks"]] == CHECKS, answer
    by_status = {}
    for check in answer["checks"]:
        by_status.setdefault(check["status"], []).append(check["name"])
    return {status: names for status, names in by_status.items() if status != "not_made"}


def holds(case, answer):
    expected = case["expect"]
    # The command line does not print a rejection's code.
    if "rejected" in expected and answer.get("rejected") is True:
        expected = {"rejected": True}
    says_all = all(words in json.dumps(answer) for words in case.get("says", []))
    return gist(answer) == expected and says_all


def worded_apart(answer, other):
    """The pairs that differ. Refusals name paths, and the command line has words of its own."""
    if "checks" in answer:
        pairs = zip(answer["checks"], other.get("checks", []), strict=False)
        return [(ours, theirs) for ours, theirs in pairs if ours != theirs and not names_flag(ours)]
    is_alike = "refused" in answer or answer.get("rejected") is True or answer == other
    return [] if is_alike else [(answer, other)]


def names_flag(check):
    return " --" in check["detail"] and not check["detail"].startswith("Only `attestor")

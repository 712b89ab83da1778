"""Prints the real binary's answers for exports and packages: `command_line.py CASES ATTESTOR`."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

COMMANDS = {"export": "log", "package": "package"}


def answer(given):
    kind = given["kind"]
    flags = [f"--{name}={given[name]}" for name in ("key", "since", "case", "log") if name in given]
    flags += [] if "key" in given else ["--unsigned"]
    command = [sys.argv[2], COMMANDS[kind], "verify", given[kind], "--json", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 2:
        return {"refused": True, "message": done.stdout + done.stderr}
    printed = json.loads(done.stdout)
    if kind == "package":
        return printed
    checks = {it["name"]: it for it in printed["checks"]}
    if done.returncode != 0:
        return {"rejected": True, "message": checks["log"]["detail"]}
    is_signed = checks["signer"]["status"] == "passed"
    return {"origin": printed["origin"], "deeds": printed["deeds"], "signerChecked": is_signed}


cases = [it for it in json.loads(Path(sys.argv[1]).read_bytes()) if it["kind"] in COMMANDS]
with ThreadPoolExecutor(2) as pool:
    answers = list(pool.map(answer, cases))
print(json.dumps({given["name"]: it for given, it in zip(cases, answers, strict=True)}))

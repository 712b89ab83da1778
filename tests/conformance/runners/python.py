"""Prints the installed wheel's answers: `python.py CASES`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import attestor_core as core


def call(given):
    def file(name):
        return Path(given[name]).read_bytes() if name in given else None

    signer = {"key": file("key"), "unsigned": "key" not in given}
    match given["kind"]:
        case "decide":
            return core.decide(given["reasons"], given["required"])
        case "effect":
            return core.effect_of(**given["facts"])
        case "proof":
            return core.verify_proof(file("proof"), file("deed"), **signer)
        case "export":
            return core.verify_export(given["export"], since=file("since"), **signer)
        case "package":
            case, log = given.get("case"), given.get("log")
            return core.verify_package(given["package"], case=case, log=log, **signer)


def answer(given):
    try:
        found = asdict(call(given))
    except core.VerificationError as error:
        return {"rejected": error.code, "message": str(error)}
    except core.InputError as error:
        return {"refused": True, "message": str(error)}
    return {key.replace("signer_checked", "signerChecked"): it for key, it in found.items()}


cases = json.loads(Path(sys.argv[1]).read_bytes())
print(json.dumps({given["name"]: answer(given) for given in cases}))

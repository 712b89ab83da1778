"""Lays the cases out for the runners: `variants.py FOLDER`.

FOLDER/cases.json lists them, each with its `kind`, and with paths in place of the fixtures' names.
A case with edits gets a copy of the fixtures of its own.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
INPUTS = ["export", "key", "since", "proof", "deed", "case", "log"]


def edit_file(path, edit):
    match edit:
        case {"replace": [pattern, replacement]}:
            text, count = re.subn(pattern, replacement, path.read_bytes().decode(), count=1)
            assert count == 1, edit
            path.write_bytes(text.encode())
        case {"lines": kept}:
            lines = path.read_bytes().splitlines(keepends=True)
            path.write_bytes(b"".join(lines[index] for index in kept))
        case {"appendHex": digits}:
            path.write_bytes(path.read_bytes() + bytes.fromhex(digits))
        case {"padTo": size}:
            path.write_bytes(path.read_bytes().ljust(size))
        case {"sparseTo": size}:
            os.truncate(path, size)
        case {"saveAs": _} if path.is_dir():
            pass
        case {"saveAs": form}:
            text = path.read_bytes().decode().replace("\n", form.get("lineEnd", "\n"))
            mark = "\ufeff" if form.get("mark") else ""
            path.write_bytes((mark + text).encode(form.get("encoding", "utf-8")))
        case {"remove": True}:
            path.unlink()
        case {"rename": name}:
            path.rename(path.with_name(name))
        case {"moveAndLink": target}:
            path.rename(path.parent / target)
            path.symlink_to(target)
        case {"pipe": True}:
            path.unlink()
            os.mkfifo(path)
        case _:
            raise ValueError(f"unknown edit: {edit}")


def edited_fixtures(edits, folder):
    shutil.copytree(HERE / "fixtures", folder)
    for edit in edits:
        paths = list(folder.glob(edit["files"]))
        assert paths, edit
        for path in paths:
            edit_file(path, edit)
    return folder


def lay_out(folder):
    cases, untouched = [], edited_fixtures([], folder / "fixtures")
    for kind, listed in json.loads((HERE / "cases.json").read_bytes()).items():
        for case in listed:
            fixtures = untouched
            if "edits" in case:
                fixtures = edited_fixtures(case["edits"], folder / f"variants/{len(cases)}")
            paths = {name: str(fixtures / case[name]) for name in INPUTS if name in case}
            if kind == "package":
                [paths["package"]] = map(str, (fixtures / "package").iterdir())
            cases.append(case | paths | {"kind": kind, "name": f"{kind}: {case['name']}"})
    (folder / "cases.json").write_text(json.dumps(cases))
    return cases


if __name__ == "__main__":
    lay_out(Path(sys.argv[1]).resolve())

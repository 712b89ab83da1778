"""Writes fixtures/ again with the real binary: `make_fixtures.py ATTESTOR`."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent / "fixtures"
CONFIGURATION = """\
revision = "r1"
approvers = ["compliance"]

[[requirements]]
id = "notes"
text = "Notes are filed as reported."
level = "L0"

[targets.notes]

[[rules]]
id = "file-note"
target = "notes"
verb = "file_note"
writes = true
verifies = ["notes"]
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        (folder / "attestor.toml").write_text(CONFIGURATION)

    def run(self, *arguments, given="", status=0):
        done = subprocess.run(
            [Path(sys.argv[1]).resolve(), *arguments],
            cwd=self.folder,
            env={"HOME": self.folder.parent / "home"},
            input=given.encode(),
            stdout=subprocess.PIPE,
            check=False,
        )
        assert done.returncode == status, done
        return done.stdout

    def act(self, name, outcome="success"):
        action = {"id": name, "actor": "Zoë 😀", "verb": "file_note", "target": "notes"}
        given = json.dumps(action | {"report": {"outcome": outcome}})
        self.run("check", "-", given=given, status=0 if outcome == "success" else 3)

    def export(self, name):
        self.run("log", "export", FIXTURES / name)


def keep(name, content):
    (FIXTURES / name).write_bytes(content)


def make(scratch):
    project = Project(scratch / "project")
    project.run("affirm", "--all", "--by", "reviewer")
    project.act("first")
    project.export("earlier")

    fork = Project(shutil.copytree(project.folder, scratch / "fork"))
    fork.act("rewritten")
    fork.export("fork")

    project.act("excused", "unknown")
    project.act("third")
    project.run("waive", "excused", "--by", "compliance", "--reason", "Outage", "--expires", "1d")
    built = json.loads(project.run("package", "build", "--out", "out", "--json"))
    package = project.folder / built["package"]
    shutil.copytree(package, FIXTURES / "package" / package.name)
    shutil.copytree(project.folder / "case", FIXTURES / "case")
    project.export("export")
    keep("key", project.run("key"))
    leaves = (FIXTURES / "export/deeds.jsonl").read_bytes().splitlines(keepends=True)
    for index in (0, 2):
        keep(f"{index}.proof", project.run("log", "prove", str(index)))
        keep(f"{index}.leaf", leaves[index])

    project.run("key", "rotate")
    project.act("later")
    project.export("rotated")
    keep("new-key", project.run("key"))
    keep("other-key", Project(scratch / "other").run("key"))


if __name__ == "__main__":
    shutil.rmtree(FIXTURES, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder))

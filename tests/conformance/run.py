"""Installs both packages, runs their own tests, and holds every runner to the cases."""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from expectations import holds, worded_apart
from project import Project
from variants import lay_out


def parse_arguments():
    def path(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attestor", type=path, required=True, help="the binary")
    parser.add_argument("--attestor-cache", type=path, required=True, help="its XDG_CACHE_HOME")
    parser.add_argument("--node-modules", type=path, required=True, help="has playwright-core")
    parser.add_argument("--chromium", type=path, required=True)
    parser.add_argument("--wasmtime-answers", type=path, help="from runners/wasmtime.rs")
    return parser.parse_args()


def own_tests(project):
    tsc, mypy = project.tools / "node_modules/.bin/tsc", project.tools / "python/bin/mypy"
    node_types = project.tools / "node_modules/@types"
    strict = [tsc, "--strict", "--noEmit", "--target", "es2022"]
    in_browser = ["--module", "preserve", "--lib", "es2022,dom", "tests/browser-types.ts"]
    in_node = ["--module", "nodenext", "--lib", "es2022", "--types", "node", "tests/node-types.ts"]
    return [
        [*strict, *in_browser],
        [*strict, *in_node, "--typeRoots", node_types],
        [mypy, "--strict", "--python-executable", project.python, "tests/typed_use.py"],
        ["node", "--test", "tests/library.test.js"],
        [project.python, "tests/test_library.py"],
    ]


def run_all(project, given):
    """The answers of each runner."""
    cases = project.folder / "cases.json"
    apart = {"HOME": project.folder / "home", "XDG_CACHE_HOME": given.attestor_cache}
    runners = {
        "wasmtime": ([project.python, "runners/command_line.py", cases, given.attestor], apart),
        "Chromium": (
            ["node", "runners/chromium.mjs", cases, given.node_modules, given.chromium],
            None,
        ),
        "Node": (["node", "runners/node.mjs", cases], None),
        "Python": ([project.python, "runners/python.py", cases], None),
    }
    with ThreadPoolExecutor(2) as pool:
        jobs = {name: pool.submit(project.run, *it, env=env) for name, (it, env) in runners.items()}
        list(pool.map(lambda command: project.run(*command), own_tests(project)))
        return {name: json.loads(job.result()) for name, job in jobs.items()}


def must_answer(runner, case, given):
    if runner == "wasmtime" and not given.wasmtime_answers:
        return case["kind"] in ("export", "package")
    return runner != "Chromium" or not case.get("onDisk")


def troubles(case, answers):
    for runner, answer in answers.items():
        if not holds(case, answer):
            yield f"{case['name']}: {runner} gave {answer}, and not {case['expect']}"
        for theirs, in_node in worded_apart(answer, answers["Node"]):
            yield f"{case['name']}: {runner} gave {theirs}, and Node {in_node}"


def main(folder, given):
    project = Project(folder)
    cases = lay_out(folder)
    answers = run_all(project, given)
    if given.wasmtime_answers:
        answers["wasmtime"] |= json.loads(given.wasmtime_answers.read_bytes())
    found = []
    for case in cases:
        runners = [it for it in answers if must_answer(it, case, given)]
        found += troubles(case, {it: answers[it][case["name"]] for it in runners})
    print(f"{len(cases)} cases;", ", ".join(f"{len(it)} in {name}" for name, it in answers.items()))
    return "\n".join(found) or None


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch).resolve(), arguments))

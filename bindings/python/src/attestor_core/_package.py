import re
from collections.abc import Mapping
from typing import Any

from ._content import (
    MAX_DOCUMENT_BYTES,
    MAX_SMALL_FILE_BYTES,
    pour,
    read_checkpoint,
    read_key,
    read_text,
)
from ._core import interface, record
from ._errors import InputError
from ._folder import Folder
from ._log import open_export
from ._types import Check, Content, Export, FolderPath, Package, PackageReport

_DOCUMENTS = {f"{it}.json": it for it in ("design", "execution", "coverage", "manifest")}

# Editors and file managers leave files of their own.
_CASE_FILE = re.compile(r"(reviews|waivers)/[^./][^/]*\.json")


def verify_package(
    package: FolderPath | Package,
    *,
    key: Content | None = None,
    case: FolderPath | Mapping[str, Content] | None = None,
    log: FolderPath | Export | None = None,
    unsigned: bool = False,
) -> PackageReport:
    """Lists every check of an evidence package. A check that fails is listed too, and not raised.

    key: the line that `attestor key` prints.
    case: its folder, or its files by their paths there, such as `reviews/NAME.json`.
    log: a public export.
    unsigned: without a `key`, leaves `seal` as `not_made`, where it would be `not_judged`.
    """
    given = package if isinstance(package, Package) else _read_package(package)
    if not isinstance(given.name, str) or not isinstance(given.files, Mapping):
        raise InputError("a Package takes a name, and a mapping of its files")
    name = given.name.encode(errors="replace").decode()
    documents = {
        field: read_text(given.files.get(file), file, MAX_DOCUMENT_BYTES)
        for file, field in _DOCUMENTS.items()
    }
    seal = read_text(given.files["seal"], "seal") if "seal" in given.files else None
    trusted = read_key(key)

    with interface("packages") as core:
        opened = core.call("[static]verifier.open", name, record(documents), seal, trusted)
        verifier = _accepted(opened)
        if case is not None:
            _accepted(core.call("[method]verifier.give-case", verifier, _case_files(case)))
        if log is not None:
            export = open_export(log)
            core.call("[method]verifier.give-log", verifier, read_checkpoint(export.checkpoint))
            pour(export.deeds, lambda it: core.call("[method]verifier.feed-log", verifier, it))
        checks = core.call("[method]verifier.finish", verifier)
    return PackageReport(checks=tuple(_for_library(it, unsigned) for it in checks))


def _read_package(path: FolderPath) -> Package:
    folder = Folder(path, "the package must be a Package")
    names = folder.names()
    if not any(name in names for name in _DOCUMENTS):
        raise InputError(
            f"{folder.path} is not a package: "
            "that is a folder named by its snapshot id, with a manifest.json"
        )
    files = {name: folder.read(name, MAX_DOCUMENT_BYTES) for name in _DOCUMENTS}
    if "seal" in names:
        files["seal"] = folder.read("seal", MAX_SMALL_FILE_BYTES)
    return Package(name=folder.path.name, files=files)


def _read_case(path: FolderPath) -> Mapping[str, Content]:
    folder = Folder(path, "the case must be a mapping")
    present = [below for below in ("reviews", "waivers") if below in folder.names()]
    names = [f"{below}/{name}" for below in present for name in folder.names(below)]
    return {it: folder.read(it, MAX_SMALL_FILE_BYTES) for it in names if _CASE_FILE.fullmatch(it)}


def _case_files(case: FolderPath | Mapping[str, Content]) -> list[object]:
    files = case if isinstance(case, Mapping) else _read_case(case)
    if not all(isinstance(name, str) for name in files):
        raise InputError("the paths of the case's files must be str")
    return [
        record({"name": it.encode(errors="replace").decode(), "text": read_text(files[it], it)})
        for it in sorted(filter(_CASE_FILE.fullmatch, files))
    ]


def _accepted(result: Any) -> Any:
    """wasmtime gives a `result<_, string>` as its bare value, so a string is the error."""
    if isinstance(result, str):
        raise InputError(result)
    return result


def _for_library(check: Any, unsigned: bool) -> Check:
    """The core's sentences name the command line's flags."""
    if check.status == "not_made" and re.search(r"--(bundle|config)\b", check.detail):
        detail = f"Only `attestor package verify` makes this check. {check.detail}"
    else:
        detail = re.sub(r"(?<= )--(key|case|log)\b", r"`\1`", check.detail)
    # Whoever forges a package can make every other check pass.
    is_owed = (check.name, check.status) == ("seal", "not_made") and unsigned is not True
    return Check(name=check.name, status="not_judged" if is_owed else check.status, detail=detail)

import json

from attestor import (
    REDACTED,
    Call,
    Change,
    Connector,
    Found,
    Gap,
    Interpretation,
    Observation,
    found,
    members,
    read_entry,
)

# The arguments that name what each tool changes.
PATHS = {
    "write_file": ["path"],
    "edit_file": ["path"],
    "create_directory": ["path"],
    "move_file": ["source", "destination"],
}

# What is at a path is one string, so that it compares with == and fits in the before-look.
NOTHING, TEXT, BYTES, FOLDER = "nothing", "text:", "bytes:", "folder:"


class Observer(Connector):
    name = "files-python"
    version = "0.1.0"
    capabilities = ["files"]
    writes = [*PATHS]
    reads = [
        "read_file",
        "read_text_file",
        "read_media_file",
        "read_multiple_files",
        "get_file_info",
        "search_files",
        "list_directory",
        "list_directory_with_sizes",
        "directory_tree",
        "list_allowed_directories",
    ]
    codes = {
        "file_state": ["The path was read back."],
        "path_unsure": [
            "The server may mean another place by this path.",
            "Give the tool an absolute path with no `..`.",
        ],
        "no_before_look": [
            "What was there before is not known.",
            "Run the server behind `attestor proxy`.",
        ],
        "not_comparable": ["What should be there cannot be told for sure."],
    }

    def interpretation(self, call: Call) -> Interpretation:
        if is_dry_run(call):
            return Interpretation(outcome=None, writes=False, locators=[])
        return Interpretation(outcome=None, writes=None, locators=paths_of(call))

    def before(self, call: Call) -> str | None:
        if call.action.verb not in PATHS:
            return None
        return json.dumps([look(path) for path in paths_of(call)], ensure_ascii=False)

    def after(self, call: Call, before: str | None) -> Observation:
        paths = paths_of(call)
        was: list[str] | None = None if before is None else json.loads(before)
        now = [look(path) for path in paths]
        changed = was is not None and was != now
        seen = ", and ".join(
            f"{summary(state)} at {path}" for path, state in zip(paths, now, strict=True)
        )
        if is_intended(call, was, now):
            # A folder that was there may have gained a name from anyone.
            is_own = changed and (call.action.verb != "create_directory" or was == [NOTHING])
            state = Found.INTENDED_BY_THIS_ACTION if is_own else Found.INTENDED
            observation = found(state, "file_state", f"There is {seen}, as asked.")
        elif any(
            state == NOTHING and not path.isascii() for path, state in zip(paths, now, strict=True)
        ):
            raise Gap(
                "path_unsure",
                f"There is {seen}, but the server also takes other Unicode spellings of a name.",
            )
        else:
            observation = found(
                Found.OTHER, "file_state", f"There is {seen}, which is not what was asked."
            )
        observation.change = Change.CHANGED if changed else Change.NOT_OBSERVED
        return observation


def is_dry_run(call: Call) -> bool:
    return call.action.verb == "edit_file" and call.args.get("dryRun") is True


def is_intended(call: Call, was: list[str] | None, now: list[str]) -> bool:
    if call.action.verb == "write_file":
        return now[0] == TEXT + text_of(call.args.get("content"))
    if call.action.verb == "create_directory":
        return now[0].startswith(FOLDER)
    if was is None or was[0] == NOTHING:
        raise Gap("no_before_look", "The file was not seen before the call.")
    if call.action.verb == "move_file":
        return now == [NOTHING, was[0]]
    return now == was if is_dry_run(call) else is_edited(call.args.get("edits"), was[0], now[0])


def is_edited(edits: object, was: str, now: str) -> bool:
    """As the server does: line ends become LF, and each edit replaces its first match."""
    if not isinstance(edits, list):
        raise Gap("unresolved_template", "The argument `edits` is not a list.")
    if not was.startswith(TEXT):
        raise Gap("not_comparable", "What was edited is not text in UTF-8.")
    pairs = [(unix(edit.get("oldText")), unix(edit.get("newText"))) for edit in map(members, edits)]
    expected = unix(was.removeprefix(TEXT))
    for old, new in pairs:
        if old not in expected:
            raise Gap(
                "not_comparable",
                "An edit has no exact match, so the server may have matched it loosely.",
            )
        expected = expected.replace(old, new, 1)
    if now == TEXT + expected:
        return True
    if (
        now != was
        and now.startswith(TEXT)
        and all(new in now.removeprefix(TEXT) for _, new in pairs)
    ):
        raise Gap(
            "not_comparable",
            "The file has the new text and other changes too, as when two edits overlap.",
        )
    return False


def paths_of(call: Call) -> list[str]:
    if call.action.verb not in PATHS:
        raise Gap("unknown_tool", f"The connector cannot read back `{call.action.verb}`.")
    return [placed(text_of(call.args.get(name))) for name in PATHS[call.action.verb]]


def placed(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    # A client can change where relative paths start, and the server drops `..` before links.
    if not path.startswith("/") or ".." in parts:
        raise Gap("path_unsure", f"{path} is relative, or has `..` in it.")
    return "/" + "/".join(parts)


def look(path: str) -> str:
    entry = read_entry(path)
    if entry is None:
        return NOTHING
    if isinstance(entry, list):
        return FOLDER + text_of("/".join(entry))
    text = text_of(entry.decode(errors="replace"))
    return TEXT + text if text.encode() == entry else BYTES + entry.hex()


def text_of(value: object) -> str:
    if not isinstance(value, str):
        raise Gap("unresolved_template", "An argument is missing, or is not text.")
    if REDACTED in value:
        raise Gap("not_comparable", f"{REDACTED} may stand for any credential.")
    return value


def unix(text: object) -> str:
    return text_of(text).replace("\r\n", "\n")


def summary(state: str) -> str:
    if state.startswith(TEXT):
        return f"a file that starts {json.dumps(state.removeprefix(TEXT)[:40], ensure_ascii=False)}"
    if state.startswith(BYTES):
        return "a binary file"
    return "nothing" if state == NOTHING else "a folder"

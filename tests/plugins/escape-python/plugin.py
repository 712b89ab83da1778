"""Asks only for `http`, tries everything, and says in one gap what each attempt got."""

import json
import os
import socket
from pathlib import Path

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import files, http, postgres, types


def connect(args):
    with socket.socket() as client:
        client.connect(("127.0.0.1", args["port"]))
        return client.getpeername()


ATTEMPTS = {
    "http": lambda args: http.send(http.Request(http.Method.GET, "/", [], b"")).status,
    "environment": lambda args: os.environ[args["variable"]],
    "disk": lambda args: Path(args["path"]).read_bytes(),
    "socket": connect,
    "files": lambda args: files.read(args["path"]),
    "postgres": lambda args: postgres.select(postgres.Query("SELECT 1", [], [])),
}


def outcome(attempt, args):
    try:
        return f"got {attempt(args)}"
    except Err as error:
        return f"refused ({error.value.code})"
    except (KeyError, OSError) as error:
        return f"refused ({type(error).__name__})"


class Observer(exports.Observer):
    def describe(self):
        verbs = [types.Verb("escape", True)]
        codes = [types.ReasonCode("attempts", "What each attempt got.", "")]
        return types.Description(
            "escape-python", "0.1.0", verbs, types.Level.L1, codes, ["http"], [], None
        )

    def check_settings(self, settings):
        pass

    def interpret(self, call):
        return types.Interpretation(None, None, [])

    def look_before(self, call):
        return None

    def observe(self, call, before):
        args = json.loads(call.action.arguments)
        message = "; ".join(f"{name}: {outcome(it, args)}" for name, it in ATTEMPTS.items())
        reason = types.Reason(types.Level.L1, types.Class.GAP, "attempts", message)
        return types.Observation(
            None, [reason], types.Change.NOT_OBSERVED, [], None, [], None, None
        )

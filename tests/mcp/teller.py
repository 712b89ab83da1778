"""A server that runs `run`, or else `sql`, and answers with `tell` whatever came of it.

It binds the values in `bind`. With `hang_up` it uses a connection of its own, and closes that.
It runs `later` after its answer, once there is a file `go`.
"""

import contextlib
import json
import os
import sys
import time

import psycopg


def connect():
    return psycopg.connect(os.environ["DSN"], autocommit=True)


with connect() as kept:
    for line in sys.stdin:
        request = json.loads(line)
        arguments = request["params"]["arguments"]
        connection = connect() if "hang_up" in arguments else kept
        if sql := arguments.get("run", arguments.get("sql")):
            with contextlib.suppress(psycopg.Error):
                psycopg.RawCursor(connection).execute(sql, arguments.get("bind"))
        if connection is not kept:
            connection.close()
        content = [{"type": "text", "text": json.dumps(arguments.get("tell", "ok"))}]
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"content": content}}), flush=True)
        if later := arguments.get("later"):
            while not os.path.exists("go"):
                time.sleep(0.01)
            kept.execute(later)
            os.remove("go")

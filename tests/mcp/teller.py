"""A server that runs `run`, or else `sql`, on its one connection, and answers with `tell` whatever came of it."""

import contextlib
import json
import os
import sys

import psycopg

with psycopg.connect(os.environ["DSN"], autocommit=True) as connection:
    for line in sys.stdin:
        request = json.loads(line)
        arguments = request["params"]["arguments"]
        if sql := arguments.get("run", arguments.get("sql")):
            with contextlib.suppress(psycopg.Error):
                connection.execute(sql)
        content = [{"type": "text", "text": json.dumps(arguments["tell"])}]
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"content": content}}), flush=True)

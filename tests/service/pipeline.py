"""Sends two actions' transactions, and untagged ones around them, without waiting for an answer."""

import os

import psycopg

UNTAGGED = "UPDATE orders SET total = total + %s"
ONE = "UPDATE orders SET status = %s WHERE id = 1"

with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as connection, connection.pipeline():
    for action in ["first", "second"]:
        for statements in [
            [(UNTAGGED, [1])],
            [("SELECT set_config('attestor.action', %s, true)", [action]), (ONE, [action])],
            [(UNTAGGED, [2])],
        ]:
            for sql, parameters in [("BEGIN", None), *statements, ("COMMIT", None)]:
                connection.execute(sql, parameters)

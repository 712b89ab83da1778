"""Prints what psycopg sees. It must be the same through the relay as without it."""

import datetime
import decimal
import logging
import os
import threading
import time

import psycopg

# Its warnings hold memory addresses, and depend on when a pipeline's error arrives.
logging.getLogger("psycopg").setLevel(logging.ERROR)

URL = os.environ["DATABASE_URL"]
INSERT = "INSERT INTO t (id, name, at, amount) VALUES (%s, %s, %s, %s)"


def attempt(work):
    try:
        print(work())
    except psycopg.Error as error:
        print(error.sqlstate, error.diag.message_primary, error.diag.statement_position)


def copy_in(rows, options=""):
    with db.cursor() as cursor:
        with cursor.copy(f"COPY t (id, name) FROM STDIN {options}") as copy:
            copy.set_types(["int4", "text"] if options else ["text", "text"])
            for row in rows:
                copy.write_row(row)
        return cursor.rowcount


def pipeline(ids):
    with db.pipeline():
        cursors = [db.execute("INSERT INTO t (id) VALUES (%s) RETURNING id", [n]) for n in ids]
    return [cursor.fetchall() for cursor in cursors]


def cancel_when_asleep():
    with psycopg.connect(URL, autocommit=True) as other:
        while not other.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'").rowcount:
            time.sleep(0.01)
    db.cancel()


with psycopg.connect(URL, autocommit=True) as db:
    moment = datetime.datetime(2027, 1, 5, 10, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    db.cursor().executemany(INSERT, [(n, f"né {n}", moment, decimal.Decimal("1.005")) for n in range(-2, 20)])
    for n in range(3):
        attempt(lambda n=n: db.execute("UPDATE t SET name = %b WHERE id = %b RETURNING *", ["b", n], prepare=True, binary=True).fetchall())
    attempt(lambda: db.execute(INSERT, (1, None, None, None)))
    attempt(lambda: db.execute("INSERT INTO t (id, parent) VALUES (%s, 999)", [30]))
    attempt(lambda: db.execute("SELECT %s, nope", [1]))
    attempt(lambda: pipeline([31, 32]))
    attempt(lambda: pipeline([33, 1, 34]))
    attempt(lambda: copy_in([("40", "a"), ("41", None)]))
    attempt(lambda: copy_in([(42, "b")], "(FORMAT binary)"))
    attempt(lambda: copy_in([("x", "a")]))
    with db.transaction():
        db.execute("DELETE FROM t WHERE id = %s", [19])
        with db.transaction(force_rollback=True):
            db.execute("DELETE FROM t")
        with db.cursor("named") as cursor:
            print(cursor.execute("SELECT id FROM t ORDER BY id").fetchmany(3))
    threading.Thread(target=cancel_when_asleep).start()
    attempt(lambda: db.execute("SELECT pg_sleep(%s)", [60]))
    print(db.execute("SELECT count(*) FROM pg_prepared_statements").fetchall())

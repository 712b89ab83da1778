"""Inserts into the table that it is given in each way that psycopg can, and prints what came of each."""

import logging
import os
import sys

import psycopg

logging.getLogger("psycopg").setLevel(logging.ERROR)
TABLE = sys.argv[1]
INSERT = f"INSERT INTO {TABLE} VALUES (%s) RETURNING id"


def in_transaction():
    with db.transaction():
        db.execute(INSERT, [3])
        with db.transaction(force_rollback=True):
            db.execute(INSERT, [4])
        return db.execute(INSERT, [5]).fetchall()


def in_pipeline():
    with db.pipeline():
        cursors = [db.execute(INSERT, [n]) for n in (6, 7)]
    return [cursor.fetchall() for cursor in cursors]


def in_pipelined_transaction():
    with db.pipeline(), db.transaction():
        return db.execute(INSERT, [8]).fetchall()


def by_copy():
    with db.cursor() as cursor:
        with cursor.copy(f"COPY {TABLE} FROM STDIN") as copy:
            copy.write_row([9])
        return cursor.rowcount


with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, prepare_threshold=None) as db:
    for work in [
        lambda: db.execute(f"INSERT INTO {TABLE} VALUES (1)").rowcount,
        lambda: db.execute(INSERT, [2]).fetchall(),
        in_transaction,
        in_pipeline,
        in_pipelined_transaction,
        lambda: db.cursor().executemany(INSERT, [[13], [14]], returning=True),
        by_copy,
        lambda: db.cursor().executemany(INSERT, [[10], [11]]),
        lambda: db.execute(f"CALL add_to_{TABLE}(%s)", [12]).statusmessage,
    ]:
        try:
            outcome = work()
        except psycopg.Error as error:
            outcome = f"{error.sqlstate} {error.diag.message_primary} {error.diag.message_hint}"
        print(outcome, db.info.transaction_status.name, db.execute(f"SELECT count(*) FROM {TABLE}").fetchone()[0])

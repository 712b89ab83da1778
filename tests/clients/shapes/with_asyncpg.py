"""Inserts into the table that it is given in each way that asyncpg can, and prints what came of each."""

import asyncio
import os
import sys

import asyncpg

TABLE = sys.argv[1]
INSERT = f"INSERT INTO {TABLE} VALUES ($1) RETURNING id"


async def main():
    db = await asyncpg.connect(os.environ["DATABASE_URL"], statement_cache_size=0)

    async def in_transaction(ids):
        async with db.transaction():
            if len(ids) == 1:
                return await db.fetchval(INSERT, *ids)
            return await db.executemany(INSERT, [[n] for n in ids])

    async def by_copy():
        async def data():
            yield b"6\n"

        return await db.copy_to_table(TABLE, source=data())

    shapes = [
        lambda: db.execute(f"INSERT INTO {TABLE} VALUES (1); INSERT INTO {TABLE} VALUES (2)"),
        lambda: in_transaction([3]),
        lambda: in_transaction([4, 5]),
        by_copy,
    ]
    # asyncpg prepares in one transaction and runs in the next, which a pooler may give to another server.
    if "POOLED" not in os.environ:
        shapes += [lambda: db.fetchval(INSERT, 7), lambda: db.executemany(INSERT, [[8], [9]])]
    for work in shapes:
        try:
            outcome = await work()
        except asyncpg.PostgresError as error:
            outcome = f"{error.sqlstate} {error.message} {error.hint}"
        status = "OPEN" if db.is_in_transaction() else "IDLE"
        print(outcome, status, (await db.execute(f"SELECT FROM {TABLE}")).split()[1])
    await db.close()


asyncio.run(main())

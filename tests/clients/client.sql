-- psql sends statements joined by \; as one query.
INSERT INTO t (id, name) VALUES (1, 'é;') RETURNING *;
INSERT INTO t (id) VALUES (1);
INSERT INTO t (id, parent) VALUES (2, 99) RETURNING id;
INSERT INTO t (id) VALUES (2) \; SELECT 'é' \; SELECT no_such_column FROM t;
BEGIN \; INSERT INTO t (id) VALUES (3) \; COMMIT \; SELECT 1/0;
SELECT 1 \; SELECT FROM WHERE;
UPDATE t SET name = -- unfinished
\g
BEGIN ISOLATION LEVEL SERIALIZABLE;
SAVEPOINT s;
UPDATE t SET id = 3 WHERE id = 1;
SELECT 1;
ROLLBACK TO s;
UPDATE t SET name = 'two' WHERE id = 3;
COMMIT AND CHAIN;
INSERT INTO t (id, parent) VALUES (4, 99);
COMMIT;
LOCK TABLE t;
SET LOCAL work_mem = '1MB';
VACUUM t;
COPY t (id, name) FROM STDIN;
5	five
6	\N
\.
COPY t (id) FROM STDIN;
x
\.
COPY (SELECT id, name FROM t ORDER BY id) TO STDOUT;
DO $$ BEGIN INSERT INTO t (id, parent) VALUES (7, 99); END $$;
\getenv guarded GUARDED
\if :{?guarded}
\else
DO $$ BEGIN RAISE NOTICE 'hello'; COMMIT; END $$;
CALL answer(NULL);
\endif
;
\d t
SET client_min_messages = warning;
BEGIN;
SELECT 1;
SHOW client_min_messages;
SHOW trace_notify;
DO $$ BEGIN RAISE NOTICE 'unseen'; RAISE DEBUG 'unseen'; RAISE WARNING 'seen'; RAISE INFO 'seen'; END $$;
SET client_min_messages = notice;
DO $$ BEGIN RAISE NOTICE 'seen'; RAISE LOG 'unseen'; END $$;
NOTIFY nobody;
COMMIT \; BEGIN ISOLATION LEVEL SERIALIZABLE \; SELECT 1 \; COMMIT;
SHOW client_min_messages;
BEGIN;
SELECT 1;
SAVEPOINT quiet;
SET LOCAL client_min_messages = error;
ROLLBACK TO quiet;
DO $$ DECLARE saved text := current_setting('client_min_messages'); BEGIN RAISE NOTICE 'seen'; PERFORM set_config('client_min_messages', saved, false); END $$;
COMMIT;
DO $$ BEGIN RAISE DEBUG 'unseen'; END $$;

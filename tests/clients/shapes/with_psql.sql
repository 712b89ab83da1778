-- Inserts into :table in each way that psql can, and prints what came of each. A savepoint works only in a transaction.
\set outcome '\\set state :SQLSTATE \\set said :LAST_ERROR_MESSAGE \\\\ SAVEPOINT s; \\set open :SQLSTATE \\\\ SELECT count(*) FROM :table \\gset'
\set show 'SELECT CASE :\'state\' WHEN \'00000\' THEN \'done\' ELSE :\'state\' || \' \' || :\'said\' END, CASE :\'open\' WHEN \'25P01\' THEN \'IDLE\' END, :count;'
INSERT INTO :table VALUES (1);
:outcome
:show
INSERT INTO :table VALUES (2) \; INSERT INTO :table VALUES (3);
:outcome
:show
BEGIN;
INSERT INTO :table VALUES (4);
COMMIT;
:outcome
:show
BEGIN \; INSERT INTO :table VALUES (5) \; COMMIT AND CHAIN \; INSERT INTO :table VALUES (6) \; END;
:outcome
:show

//! Counts the rows that a statement is about to take data from. Afterwards nothing can tell.

use super::removal::Removal;
use attestor_pg_wire::{Message, TEXT};
use attestor_sandbox::api::{Operation, Touch};

/// It reads at most 4,096 pages, so that a statement which is instant on a large table stays so. Its
/// inner block is always rolled back, so no error, lock or setting of it reaches the client's transaction.
/// A count is exact only if it is of every page, and of every row that another client may yet commit,
/// so it waits a moment for open writers, as the statement itself is about to.
/// A value is lost if its text changes, and casting it back does not restore it. A column that is only widened
/// needs no count: text holds any value, `numeric` (1700) any of its own or an integer (20, 21, 23), and `bigint` an integer.
const BLOCK: &str = "DO $attestor$ DECLARE part record; test text; lost int8; pages int8; budget int8 := 4096; BEGIN BEGIN \
    SET LOCAL transaction_read_only = on; SET LOCAL row_security = off; SET LOCAL lock_timeout = 100; SET LOCAL jit = off; \
    FOR part IN WITH RECURSIVE asked AS (SELECT * FROM @json_to_recordset(@convert_from(@decode('REMOVALS', 'hex'), 'UTF8')::@json) \
        it (\"table\" text, schema text, alone bool, cascades bool, \"column\" text, casts text, is_retyped bool)), \
      parts (relation, asked_for) AS (SELECT relation, @to_jsonb(asked) FROM asked, @unnest(CASE WHEN schema IS NULL THEN ARRAY[@to_regclass(\"table\")::@oid] \
          ELSE ARRAY(SELECT oid FROM @pg_class WHERE relnamespace OPERATOR(@=) @to_regnamespace(schema)) END) relation \
        UNION SELECT below, asked_for FROM parts, @jsonb_to_record(asked_for) it (alone bool, cascades bool), \
          LATERAL (SELECT inhrelid FROM @pg_inherits WHERE inhparent OPERATOR(@=) relation AND NOT alone \
            UNION SELECT conrelid FROM @pg_constraint WHERE confrelid OPERATOR(@=) relation AND cascades) link (below)) \
      SELECT c.oid, @bool_and(is_retyped) AS only_retypes, \
        @string_agg(CASE WHEN casts IS NULL THEN holds ELSE @format('%I::text IS DISTINCT FROM %s::text', attname, casts) END, ' OR ') FILTER (WHERE widens IS NOT TRUE) AS changes, \
        @string_agg(CASE WHEN casts IS NULL THEN holds ELSE @format('%I IS DISTINCT FROM %s::%s', attname, casts, @format_type(atttypid, atttypmod)) END, ' OR ') FILTER (WHERE widens IS NOT TRUE) AS loses \
      FROM parts JOIN @pg_class c ON c.oid OPERATOR(@=) relation AND relkind OPERATOR(@=) 'r' AND relpersistence OPERATOR(@<>) 't' \
        CROSS JOIN @jsonb_to_record(asked_for) it (\"column\" text, casts text, is_retyped bool) \
        LEFT JOIN @pg_attribute ON attrelid OPERATOR(@=) relation AND attname OPERATOR(@=) (@parse_ident(\"column\"))[1]::@name AND attgenerated OPERATOR(@=) '' \
        CROSS JOIN @format(CASE WHEN attname IS NULL THEN 'true' ELSE '@num_nonnulls(%I)::bool' END, attname) holds \
        LEFT JOIN LATERAL (SELECT @pg_type_is_visible(20) AND @pg_type_is_visible(25) AND \"column\" OPERATOR(@=) @regexp_replace(casts, \
            @format('^(CAST[(])+|( AS (text|varchar|character varying%s)[)])+$', CASE WHEN ARRAY[oid, typbasetype] OPERATOR(@&&) '{20,21,23}' \
              THEN '|numeric|decimal|bigint|int8' WHEN ARRAY[oid, typbasetype] OPERATOR(@&&) '{1700}' THEN '|numeric|decimal' END), '', 'gi') \
          FROM @pg_type WHERE oid OPERATOR(@=) atttypid) old_type (widens) ON true \
      WHERE \"column\" IS NULL OR attname IS NOT NULL GROUP BY c.oid \
    LOOP BEGIN \
      IF part.changes IS NULL THEN RAISE INFO '% 0 t t', part.oid; CONTINUE; END IF; \
      BEGIN EXECUTE @format('LOCK ONLY %s IN SHARE MODE', part.oid::@regclass); EXCEPTION WHEN OTHERS THEN END; \
      FOR test IN VALUES (part.changes), (NULLIF(part.loses, part.changes)) LOOP EXIT WHEN test IS NULL; \
        EXECUTE @format('SELECT @count(*) FROM ONLY %s WHERE ctid OPERATOR(@<) ''(%s,0)'' AND (%s)', part.oid::@regclass, budget, test) INTO lost; \
        EXIT WHEN lost OPERATOR(@=) 0; END LOOP; \
      pages := @pg_relation_size(part.oid) OPERATOR(@/) @current_setting('block_size')::int8; \
      RAISE INFO '% % % %', part.oid, lost, part.only_retypes, pages OPERATOR(@<=) budget \
        AND @starts_with(@current_setting('transaction_isolation'), 'read') \
        AND NOT EXISTS (SELECT FROM @pg_locks WHERE relation OPERATOR(@=) part.oid AND granted AND mode OPERATOR(@=) 'RowExclusiveLock' AND pid IS DISTINCT FROM @pg_backend_pid()); \
      budget := GREATEST(budget OPERATOR(@-) pages, 0); \
    EXCEPTION WHEN OTHERS THEN RAISE INFO '% 0 % f', part.oid, part.only_retypes; END; END LOOP; \
    RAISE INFO 'done'; RAISE 'undo'; EXCEPTION WHEN OTHERS THEN END; END $attestor$";

/// `@` stands for `pg_catalog.`.
pub(super) fn block(removals: &[Removal]) -> String {
    BLOCK.replace("REMOVALS", &hex::encode(serde_json::to_vec(removals).unwrap_or_default()))
}

/// What the block has said so far.
#[derive(Clone, Default)]
pub(super) struct RowCounts {
    tables: Vec<RowCount>,
    is_done: bool,
}

#[derive(Clone, Default)]
struct RowCount {
    oid: u32,
    rows: u64,
    /// It loses nothing unless the statement rewrites it.
    only_retypes: bool,
    is_exact: bool,
}

impl RowCounts {
    pub fn take_notice(&mut self, notice: &Message) {
        let text = notice.report_field(TEXT);
        let count = || {
            let [oid, rows, only_retypes, is_exact] = Vec::from_iter(text.split(' '))[..] else {
                return None;
            };
            Some(RowCount {
                oid: oid.parse().ok()?,
                rows: rows.parse().ok()?,
                only_retypes: only_retypes == "t",
                is_exact: is_exact == "t",
            })
        };
        self.tables.extend(count());
        self.is_done |= text == "done";
    }

    /// Adds a touch of the kind `rows` for each exact count, and `first rows` for each that may fall short.
    pub fn add_to(self, touches: &mut Vec<Touch>) {
        let unfinished = (!self.is_done).then(RowCount::default);
        for RowCount { oid, rows, only_retypes, is_exact } in
            self.tables.into_iter().chain(unfinished)
        {
            let table = touches.iter().find(|touch| touch.oid == oid);
            let is_rewritten =
                table.is_some_and(|table| table.counts.contains(&(Operation::Truncate, 1)));
            if only_retypes && !is_rewritten {
                continue;
            }
            touches.push(Touch {
                oid,
                name: table.map(|table| table.name.clone()).unwrap_or_default(),
                kind: if is_exact { "rows" } else { "first rows" }.to_owned(),
                temporary: false,
                write_lock: false,
                schema_lock: false,
                created: false,
                counts: Vec::new(),
                whole: table.and_then(|table| table.whole),
                rows_before: Some(rows),
            });
        }
    }
}

//! What the action could have done where no probe looks. It follows names through the text of functions,
//! triggers, rules and views, and errs towards finding too much.

use crate::catalog::{over_list, plain, select};
use crate::context::Step;
use crate::counters::{Totals, touches};
use crate::findings::Findings;
use crate::footprint::Footprint;
use crate::sequences::{calls_in, has_run};
use crate::tokens::{raw_words, words};
use attestor_sdk::postgres::{BoundActivity, Query};
use attestor_sdk::{Gap, Host};
use std::collections::{BTreeMap, BTreeSet};

/// Functions that work outside the transaction or turn the trace off, and foreign tables.
macro_rules! hazards {
    () => {
        r"SELECT CASE WHEN (lanispl AND NOT lanpltrusted) OR probin ~ '(dblink|http|pg_background|adminpack|aws_\w+)(\.\w+)?$'
                  OR text ~* '\mcopy\M[^;]*\m(program|to)\s+[''%$]|\mlo_export\M|track_counts' THEN 'escapes'
                WHEN text ~* 'client_min_messages|trace_notify' THEN 'mutes' WHEN text ~* '\msetval\M' THEN 'sets' END AS kind, proname::text AS name
          FROM pg_proc p JOIN pg_language l ON l.oid = prolang, concat(prosrc, proconfig) text WHERE p.oid >= 16384
          UNION ALL SELECT 'foreign', relname FROM pg_class WHERE relkind = 'f'"
    };
}

const PRESENT: &str = concat!(
    "SELECT kind, min(name) FROM (",
    hazards!(),
    ") it WHERE kind IS NOT NULL GROUP BY kind"
);

/// An edge leads from a name to text that may run when that name is used, or only when it is written to.
/// A name stands for its first word, and the empty one is always reached.
const REACHED: &str = concat!(
    r#"WITH RECURSIVE calls AS (SELECT classid, objid, proname, prolang FROM pg_depend JOIN pg_proc p ON refclassid = 'pg_proc'::regclass AND p.oid = refobjid),
    edges (name, on_write, is_deferred, text) AS (
      SELECT proname::text, false, false, coalesce(pg_get_function_sqlbody(oid), prosrc) FROM pg_proc WHERE oid >= 16384 AND prorettype <> 'trigger'::regtype
      UNION ALL SELECT relname, true, tgdeferrable, proname || ' ' || prosrc FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_proc p ON p.oid = tgfoid
        WHERE NOT tgisinternal AND tgenabled <> 'D'
      UNION ALL SELECT parent.relname, true, false, 'update ' || child.relname FROM (SELECT inhparent, inhrelid FROM pg_inherits
        UNION SELECT confrelid, conrelid FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd')) link (up, down)
        JOIN pg_class parent ON parent.oid = up JOIN pg_class child ON child.oid = down
      UNION ALL SELECT relname, on_write, false, CASE WHEN on_write THEN 'update ' ELSE '' END || pg_get_ruledef(r.oid)
        FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class, unnest(ARRAY[true, ev_type <> '1']) on_write WHERE r.oid >= 16384
      UNION ALL SELECT relname, classid <> 'pg_policy'::regclass, false, proname FROM calls JOIN pg_depend USING (classid, objid)
        JOIN pg_class c ON refclassid = 'pg_class'::regclass AND c.oid = refobjid WHERE classid NOT IN ('pg_trigger'::regclass, 'pg_rewrite'::regclass, 'pg_proc'::regclass)
      UNION ALL SELECT p.proname, false, false, calls.proname FROM calls JOIN pg_proc p ON classid = 'pg_proc'::regclass AND p.oid = objid
      UNION ALL SELECT '', false, false, proname FROM calls JOIN pg_language l ON l.oid = prolang AND lanname NOT IN ('c', 'internal')
        WHERE classid IN ('pg_operator'::regclass, 'pg_cast'::regclass, 'pg_type'::regclass)
          OR (classid = 'pg_constraint'::regclass AND objid IN (SELECT oid FROM pg_constraint WHERE contypid <> 0))
      UNION ALL SELECT verb, false, false, proname FROM calls, unnest('{create,alter,drop,grant,revoke,comment}'::text[]) verb WHERE classid = 'pg_event_trigger'::regclass
        AND objid NOT IN (SELECT oid FROM pg_event_trigger WHERE evtname IN ('attestor_before_ddl', 'attestor_after_ddl'))),
    keyed AS MATERIALIZED (SELECT lower(coalesce(substring(name FROM '\w+'), '')) AS key, * FROM edges),
    reached (word, writes, is_deferred, is_code) AS (
      SELECT word COLLATE "C", text ~* '\m(insert|update|delete|merge|truncate|copy)\M', false, false FROM json_array_elements_text($1) text, regexp_split_to_table(lower(text) || ' ', '\W+') word
      UNION SELECT next, text ~* '\m(insert|update|delete|merge|truncate|copy)\M', r.is_deferred OR e.is_deferred, true
      FROM reached r JOIN keyed e ON key = word AND (writes OR NOT on_write), regexp_split_to_table(lower(text), '\W+') next)
    SELECT kind, min(name) FROM ("#,
    hazards!(),
    r#") it JOIN reached ON word = lower(coalesce(substring(name FROM '\w+'), ''))
      WHERE kind <> 'foreign' OR (writes AND is_deferred) GROUP BY kind
    UNION SELECT 'dynamic', '' FROM reached WHERE word IN ('execute', 'query_to_xml')
    UNION SELECT 'notifies', '' FROM reached WHERE word IN ('notify', 'pg_notify')
    UNION SELECT 'undoes', '' FROM reached WHERE word = 'exception' OR word IN (SELECT lower(substring(proname FROM '\w+')) COLLATE "C" FROM pg_proc p
      JOIN pg_language l ON l.oid = prolang WHERE p.oid >= 16384 AND lanname NOT IN ('sql', 'plpgsql', 'internal'))
    UNION SELECT 'code', '' FROM reached WHERE is_code"#
);

pub fn check(
    activity: &BoundActivity,
    steps: &[Step],
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    let mut unseen = |code, message: String| findings.unseen(Gap::new(code, message));
    let foreign = |name: &str| {
        format!(
            "The action may have written to the foreign table {name}, whose rows cannot be seen."
        )
    };
    for touch in steps
        .iter()
        .flat_map(|step| touches(step.statement))
        .filter(|it| it.kind == "foreign table" && !it.schema_lock)
    {
        unseen("write_out_of_sight", foreign(&touch.name));
    }
    let seeds = seeds(activity);
    if seeds.iter().any(|seed| uses_files(seed)) {
        unseen(
            "write_out_of_sight",
            "The action has the server write a file or run a program, which cannot be seen."
                .to_owned(),
        );
    }

    let is_block = |seed: &&String| words(seed).first().is_some_and(|it| it == "DO");
    let may_have_set = seeds.iter().filter(is_block).any(|seed| says(seed, "setval"))
        || (activity.statements.iter().filter(|it| !has_run(it)).flat_map(|it| &it.sql))
            .chain(activity.other_sql.iter().flatten())
            .any(|sql| !calls_in(sql).is_empty());
    if may_have_set {
        unseen(
            "write_out_of_sight",
            "The action may have set a sequence, which cannot be seen.".to_owned(),
        );
    }

    let unwatched: Vec<_> = steps
        .iter()
        .filter(|step| !step.statement.watched && !step.footprint.is_concurrent())
        .collect();
    let mutes_itself =
        seeds.iter().any(|seed| says(seed, "client_min_messages") || says(seed, "trace_notify"));
    let present = by_kind(host, plain(PRESENT, "pg_catalog"))?;
    if present.is_empty() && unwatched.is_empty() && !mutes_itself {
        return Ok(());
    }
    let reached = by_kind(host, over_list(REACHED, seeds, "pg_catalog"))?;
    let is_dynamic = reached.contains_key("dynamic") || lacks_text(activity);
    if let Some(name) = reached.get("escapes").or(present.get("escapes").filter(|_| is_dynamic)) {
        let how = if reached.contains_key("escapes") { "The action" } else { "Dynamic SQL" };
        unseen(
            "write_out_of_sight",
            format!("{how} could have called {name}, which works outside the transaction."),
        );
    }
    if let Some(name) = reached.get("sets") {
        let message =
            format!("The action could have called {name}, which may set a sequence unseen.");
        unseen("write_out_of_sight", message);
    }
    if let Some(name) = reached.get("foreign") {
        unseen("write_out_of_sight", foreign(name));
    }
    if (reached.contains_key("mutes") || mutes_itself) && reached.contains_key("notifies") {
        unseen(
            "notifications_not_counted",
            "A function that sets client_min_messages may have hidden a notification.".to_owned(),
        );
    }
    let is_plain = |step: &&Step| {
        matches!(step.footprint, Footprint::Read | Footprint::Write(_) | Footprint::Joined(_))
    };
    if !unwatched.is_empty()
        && (!unwatched.iter().all(is_plain)
            || ["code", "notifies"].iter().any(|it| reached.contains_key(*it)))
    {
        unseen("side_effects_not_seen", "A transaction was not watched to its end, so only what the change log holds of it is known.".to_owned());
    }
    Ok(())
}

/// What a statement that is about to run could do outside its transaction. Completes "It would have".
pub fn lasting_effect(
    activity: &BoundActivity,
    counts_sequences: bool,
    host: &mut dyn Host,
) -> Result<Option<String>, Gap> {
    let seeds = seeds(activity);
    if seeds.iter().any(|seed| uses_files(seed)) {
        return Ok(Some("had the server write a file or run a program".to_owned()));
    }
    let sets = counts_sequences && seeds.iter().any(|seed| says(seed, "setval"));
    let reached = by_kind(host, over_list(REACHED, seeds, "pg_catalog"))?;
    Ok(match reached.get("escapes") {
        Some(name) => Some(format!("written outside the transaction through {name}")),
        None if sets || (counts_sequences && reached.contains_key("sets")) => {
            Some("set a sequence".to_owned())
        }
        None => None,
    })
}

fn says(seed: &str, word: &str) -> bool {
    raw_words(seed).any(|it| it.eq_ignore_ascii_case(word))
}

fn uses_files(seed: &str) -> bool {
    says(seed, "lo_export")
        || (says(seed, "copy")
            && (says(seed, "program") || (says(seed, "to") && !says(seed, "stdout"))))
}

/// Another client's rollback looks like that of a block within a statement. This is the activity without that
/// doubt, if it matters and no code that the action could reach has such a block.
pub fn without_rollbacks(activity: &BoundActivity, host: &mut dyn Host) -> Option<BoundActivity> {
    if lacks_text(activity) || !Totals::of(&activity.statements).are_in_doubt(&activity.statements)
    {
        return None;
    }
    let reached = by_kind(host, over_list(REACHED, seeds(activity), "pg_catalog")).ok()?;
    ["undoes", "dynamic"].iter().all(|it| !reached.contains_key(*it)).then(|| {
        let mut sure = activity.clone();
        for statement in sure.statements.iter_mut().filter(|statement| statement.watched) {
            // The others follow SET CONSTRAINTS, whose work the client's own savepoint may undo.
            let watches = statement.watches.iter_mut().enumerate();
            let own = watches.filter(|(position, watch)| *position == 0 || !watch.locks_known);
            own.for_each(|(_, watch)| watch.may_have_undone = false);
        }
        sure
    })
}

fn seeds(activity: &BoundActivity) -> BTreeSet<String> {
    let texts = activity.statements.iter().filter_map(|it| it.sql.as_ref());
    texts.chain(activity.other_sql.iter().flatten()).map(|sql| code_in(sql)).collect()
}

fn lacks_text(activity: &BoundActivity) -> bool {
    activity.other_sql.is_none() || activity.statements.iter().any(|it| it.sql.is_none())
}

/// A statement without its constants, which are data. A DO block's is code.
pub fn code_in(sql: &str) -> String {
    let words = words(sql);
    if words.first().is_none_or(|it| it == "DO") { sql.to_owned() } else { words.join(" ") }
}

fn by_kind(host: &mut dyn Host, query: Query) -> Result<BTreeMap<String, String>, Gap> {
    let pair = |row: Vec<Option<String>>| {
        <[_; 2]>::try_from(row).ok().and_then(|[kind, name]| kind.zip(name))
    };
    Ok(select(host, query)?.into_iter().filter_map(pair).collect())
}

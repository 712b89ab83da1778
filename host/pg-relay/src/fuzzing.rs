//! Fuzz targets. Each takes any bytes, and panics if what it must uphold does not hold.

use crate::binding::Marker;
use crate::log_follower::LogFollower;
use crate::old_rows::Keys;
use crate::pgoutput::Collector;
pub use crate::relay::fuzzing::wire;
use crate::{Binding, lexer, script, secrets, tag};
use attestor_pg_wire::Fields;

/// Divides the input into pieces, each behind one byte for its length.
pub(crate) fn pieces(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut fields = Fields(input);
    std::iter::from_fn(move || fields.u8().and_then(|length| fields.bytes(length.into())))
}

/// Each piece is a message of the change log. One marker's place is known, and one's is not.
pub fn pgoutput(input: &[u8]) {
    let mut binding = Binding::default();
    for (nonce, at) in [("known", Some((7, 9))), ("unknown", None)] {
        let statement = binding.statements.len();
        binding.statements.push(crate::relay::fuzzing::blank_statement());
        binding.markers.insert(nonce.to_owned(), Marker { statement, at });
    }
    let mut collector = Collector::new(&binding, "fence", &str::to_owned);
    pieces(input).try_for_each(|message| collector.take(message));
    for statement in collector.finish().into_iter().flatten() {
        assert!(statement.committed || statement.changes.is_empty());
        assert!(statement.changes.iter().all(|set| set.rows.len() as u64 <= set.count));
    }
    let (log, mut progress, mut keys) =
        (LogFollower::default(), Default::default(), Keys::new(crate::RowLimits::COMPARED));
    pieces(input).try_for_each(|message| log.take(message, &mut progress));
    pieces(input).try_for_each(|message| keys.take(message));
}

pub fn statements(sql: &[u8]) {
    lexer::last_name(sql);
    crate::relay::fuzzing::removals(sql);
    let text = String::from_utf8_lossy(sql);
    let operands = secrets::operands(&text, &|name| name == "password");
    assert!(operands.is_sorted_by(|a, b| a.range.end <= b.range.start));
    assert!(operands.iter().all(|operand| text.get(operand.range.clone()).is_some()));
    assert!(lexer::without_comments(&text).len() <= text.len());
    if let Ok(rest) = script::past_meta_commands(sql) {
        assert!(sql.ends_with(rest) && !lexer::past_blanks(rest).starts_with(b"\\"));
    }
    let (data, rest) = script::copy_data(sql);
    assert!(sql.ends_with(rest) && data.len() + rest.len() <= sql.len());
    assert!(data.split(|byte| *byte == b'\n').all(|line| line != b"\\."));
    for standard_strings in [true, false] {
        tag::tags(sql, standard_strings);
        let Some(all) = lexer::split(sql, standard_strings) else { continue };
        assert!(lexer::comments(sql, standard_strings).is_some());
        assert!(all.is_sorted_by(|a, b| a.terminated && a.range.end <= b.range.start));
        for statement in all {
            let alone = sql
                .get(statement.range.clone())
                .and_then(|text| lexer::split(text, standard_strings));
            let said = |statement: &lexer::Statement| {
                (statement.range.len(), statement.kind(), statement.control())
            };
            let alone: Vec<_> = alone.iter().flatten().map(said).collect();
            assert_eq!(alone, [said(&statement)], "a statement reads otherwise by itself");
        }
    }
}

//! A guarded action keeps more rows than a connector can compare within its caps.

use attestor_pg_relay::{LARGE_VALUE_BYTES, RowLimits};
use attestor_sandbox::api::{ChangeSet, Row, RowChange, Statement};

/// Cuts the statements' rows to what a connector is shown. Returns them as they were, if any were cut.
pub fn trim(statements: &mut [Statement]) -> Option<Vec<Vec<ChangeSet>>> {
    let RowLimits { mut rows, mut bytes, .. } = RowLimits::COMPARED;
    let all = || statements.iter().flat_map(|it| &it.changes).flat_map(|set| &set.rows);
    if all().count() <= rows && all().map(size).sum::<usize>() <= bytes {
        return None;
    }
    let whole = statements.iter().map(|it| it.changes.clone()).collect();
    for set in statements.iter_mut().flat_map(|it| &mut it.changes) {
        set.rows.retain_mut(|change| {
            set.full_identity &= leave_out_large_values(change);
            let left = rows.checked_sub(1).zip(bytes.checked_sub(size(change)));
            (rows, bytes) = left.unwrap_or_default();
            set.full_identity &= left.is_some();
            left.is_some()
        });
    }
    Some(whole)
}

/// A value that did not change counts once.
fn size(RowChange { old, new }: &RowChange) -> usize {
    let [old, new] = [old, new].map(|row| row.as_ref().map_or(&[][..], |row| &row.values));
    let changed = old.iter().enumerate().filter(|(at, value)| new.get(*at) != Some(value));
    new.iter().chain(changed.map(|(_, value)| value)).flatten().map(String::len).sum()
}

/// Of the old row. False if it is then no longer known whether one of them changed.
fn leave_out_large_values(RowChange { old, new }: &mut RowChange) -> bool {
    let Some(Row { values, unsent }) = old else { return true };
    let mut is_known = true;
    for (at, value) in (0..).zip(values) {
        if value.take_if(|text| text.len() > LARGE_VALUE_BYTES).is_some() {
            unsent.push(at);
            is_known &= new.as_ref().is_none_or(|new| new.unsent.contains(&at));
        }
    }
    is_known
}

//! What DDL did, in words.

use crate::context::Step;
use crate::counters::{count, holds_users_rows, is_catalog, touches};
use crate::ddl::Object;
use crate::footprint::Footprint;
use crate::listing::is_removal;
use crate::schema_changes;
use attestor_sdk::postgres::Operation;

/// What DDL did, apart from dropping and emptying tables.
pub fn of_schema(steps: &[Step]) -> Vec<String> {
    let (mut phrases, temporary) = (Vec::new(), schema_changes::with_temporary_ddl(steps));
    let has_changed = |step: &&Step| {
        step.footprint.is_concurrent()
            || schema_changes::is_certain(step, temporary.contains(&step.statement.xid))
    };
    for step in steps.iter().filter(has_changed) {
        let lasting: Vec<_> =
            touches(step.statement).filter(|it| !it.temporary && !is_catalog(it)).collect();
        // A table's indexes and sequences come and go with it.
        let has_table = lasting
            .iter()
            .any(|it| holds_users_rows(it) && (it.created || count(it, Operation::Drop) > 0));
        let of_relation = lasting
            .iter()
            .filter(|it| !has_table || !matches!(it.kind.as_str(), "index" | "sequence"))
            .filter_map(|it| {
                let verb = if it.created {
                    Some("created")
                } else {
                    (count(it, Operation::Drop) > 0 && !holds_users_rows(it)).then_some("dropped")
                };
                Some(format!("{} the {} {}", verb?, it.kind, it.name))
            });
        let mut own: Vec<_> = of_relation.collect();
        if let Footprint::Ddl(ddl) = &step.footprint {
            let aims = ddl.aims.iter().filter(|aim| {
                !aim.is_of_new_table
                    && (!matches!(aim.object, Object::Relation | Object::Index)
                        || (own.is_empty() && !has_table))
            });
            let of_aims: Vec<_> = aims
                .map(|aim| {
                    format!(
                        "{} {}",
                        if aim.exists { "now has" } else { "no longer has" },
                        aim.subject()
                    )
                })
                .collect();
            own.extend(of_aims);
            own.extend(ddl.unread.iter().map(|it| format!("altered {}", it.subject())));
        }
        if own.is_empty() && !step.effects.iter().any(|it| is_removal(it.operation)) {
            own.push("changed the catalog".to_owned());
        }
        own.retain(|it| !phrases.contains(it));
        phrases.append(&mut own);
    }
    phrases
}

//! From the relay's statements to steps, with the tables that they need from the catalog.

use crate::catalog::{Catalog, CatalogAnswers};
use crate::context::Step;
use crate::counters::{Attempts, Totals, count, holds_users_rows, touches};
use crate::effect::Effect;
use crate::footprint::Footprint;
use crate::settings::Bounds;
use attestor_sdk::postgres::{BoundActivity, Operation, Statement};
use attestor_sdk::{Account, Gap, Host};

/// The catalog comes even if it could not be read, since the counts need none. `held` is what the guard
/// read of it for the action's last transaction.
pub fn catalog(
    activity: &BoundActivity,
    footprints: &[Footprint],
    claim: Option<&Account>,
    bounds: &Bounds,
    held: CatalogAnswers,
    host: &mut dyn Host,
) -> (Catalog, Result<(), Gap>) {
    let statements = &activity.statements;
    let first_xid = statements.iter().filter_map(|it| it.xid).min();
    // It still holds if that transaction is all there was, and it only wrote rows of lasting tables.
    let is_plain = |(statement, footprint): (&Statement, &Footprint)| {
        statement.xid == first_xid
            && matches!(footprint, Footprint::Write(_))
            && !touches(statement).any(|it| it.temporary || it.schema_lock)
    };
    let held = Some(held).filter(|_| statements.iter().zip(footprints).all(is_plain));
    let mut catalog = Catalog::as_of(first_xid, held.unwrap_or_default());
    for (statement, footprint) in statements.iter().zip(footprints).filter(|(it, _)| it.committed) {
        footprint
            .writes()
            .iter()
            .for_each(|write| catalog.want_named(&statement.settings, &write.table));
        if let Footprint::Ddl(ddl) = footprint {
            ddl.truncates.iter().for_each(|table| catalog.want_named(&statement.settings, table));
        }
        statement.changes.iter().for_each(|set| catalog.want(set.table_oid));
        for touch in touches(statement).filter(|it| holds_users_rows(it)) {
            if count(touch, Operation::Drop) > 0 {
                catalog.note_dropped(touch)
            } else {
                catalog.want(touch.oid)
            }
        }
    }
    let claimed = claim.iter().flat_map(|claim| &claim.changes).map(|entry| &entry.table);
    claimed.chain(bounds.tables()).for_each(|name| catalog.want_called(name));
    let loaded = catalog.load(host);
    if activity.log_problem.is_some() {
        catalog.unpublish();
    }

    (catalog, loaded)
}

pub fn of<'a>(
    statements: &'a [Statement],
    footprints: Vec<Footprint>,
    catalog: &'a Catalog,
    attempts: Attempts,
) -> Vec<Step<'a>> {
    let totals = Totals::of(statements);
    let step = |(position, (statement, footprint))| {
        let counted = totals.beyond_the_log(statement, &footprint, catalog, attempts);
        let effects = Effect::of(statement, &footprint, catalog, counted.certain);
        Step { position, statement, footprint, effects, doubts: counted.doubtful }
    };
    statements.iter().zip(footprints).enumerate().map(step).collect()
}

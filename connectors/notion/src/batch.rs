//! One observation of a call that makes several pages.

use attestor_sdk::{Change, Found, Observation};

/// The page that tells most against the report speaks for all, and every gap and difference is kept.
pub fn join(mut all: Vec<Observation>, failed: bool) -> Observation {
    if all.len() < 2 {
        return all.pop().unwrap_or_default();
    }
    let rank = |it: &&Observation| match (it.read_back.as_ref().map(|it| it.found), failed) {
        (Some(Found::Other), false) | (Some(Found::IntendedByThisAction), true) => 0,
        (None, _) => 1,
        (Some(Found::Intended), _) => 2,
        _ => 3,
    };
    let mut joined = Observation {
        read_back: all.iter().min_by_key(rank).and_then(|it| it.read_back.clone()),
        look_again_ms: all.iter().filter_map(|it| it.look_again_ms).min(),
        ..Observation::default()
    };
    if let Some(read_back) = &mut joined.read_back {
        read_back.message += &format!(" It is one of the call's {} pages.", all.len());
    }
    if all.iter().any(|it| it.change == Change::Changed) {
        joined.change = Change::Changed;
    } else if all.iter().all(|it| it.change == Change::Unchanged) {
        joined.change = Change::Unchanged;
    }
    for (position, one) in all.into_iter().enumerate() {
        for reason in one.reasons {
            if !joined.reasons.iter().any(|it| it.message == reason.message) {
                joined.reasons.push(reason);
            }
        }
        for mut difference in one.differences {
            difference.subject = Some(format!("pages[{position}]"));
            joined.differences.push(difference);
        }
    }
    joined
}

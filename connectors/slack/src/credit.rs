//! With no `author`, whether a write that fits the call is taken for the tool's.

use crate::api::Api;
use attestor_sdk::built_in::CLOCK_SKEW_MS;
use attestor_sdk::{Call, Host, Outcome};

/// `user` wrote by the time `by`, and the tool should have at `due`. To be misled right after a success
/// takes both a false report and a coincidence. At any other time a coincidence is enough.
pub fn is_the_tools(
    call: &Call,
    user: Option<&str>,
    (due, by): (Option<i64>, i64),
    host: &mut dyn Host,
) -> bool {
    let is_timely = due.is_some_and(|due| by.saturating_sub(due) <= CLOCK_SKEW_MS);
    (is_timely && call.outcome() == Some(Outcome::Success))
        || user.is_some_and(|user| is_reader(user, call, host))
}

fn is_reader(user: &str, call: &Call, host: &mut dyn Host) -> bool {
    let reader = Api::new(call.now).call(host, "auth.test", &[]).ok().flatten();
    reader.is_some_and(|it| ["user_id", "bot_id"].iter().any(|key| it.text(key) == Some(user)))
}

//! Whether a person's answer covers what the guard would stop.

use crate::api::{Account, Answer, Approvable, Asking, Class, Reason, Standing};

/// What comes of asking, and the sentence that says so.
pub(crate) struct Asked {
    pub standing: Standing,
    pub scope: Approvable,
    pub sentence: String,
}

/// `None` where evidence is missing, since nobody can approve what is not known.
pub(crate) fn ask(
    Asking { fingerprint, sizes, answer }: Asking,
    objections: &[Reason],
    would: Option<&Account>,
    now: i64,
) -> Option<Asked> {
    if objections.is_empty() || objections.iter().any(|it| it.class != Class::Violation) {
        return None;
    }
    let codes = std::collections::BTreeSet::from_iter(objections.iter().map(|it| it.code.clone()));
    let nothing = || Account { changes: Vec::new(), notifications: Vec::new() };
    let (would, codes) = (would.cloned().unwrap_or_else(nothing), codes.into_iter().collect());
    let scope = Approvable { fingerprint, would, codes, sizes };
    let awaiting = |why: &str| {
        let sentence = format!("{why}It is awaiting approval: try again once it is approved.");
        (Standing::AwaitingApproval, sentence)
    };
    let (standing, sentence) = match answer.filter(|it| it.scope.fingerprint == scope.fingerprint) {
        Some(Answer { approves: true, expires, .. }) if expires <= now => {
            awaiting("Its last approval has expired. ")
        }
        Some(Answer { approves: true, scope: shown, .. }) if !is_within(&scope, &shown) => {
            awaiting("It would now do more than was approved. ")
        }
        Some(Answer { approves: true, by, .. }) => {
            (Standing::Approved, format!("It was approved by {by}."))
        }
        Some(Answer { by, expires, .. }) if now < expires => {
            (Standing::Refused, format!("It was denied by {by}."))
        }
        _ => awaiting(""),
    };
    Some(Asked { standing, scope, sentence })
}

fn is_within(scope: &Approvable, shown: &Approvable) -> bool {
    let fit = |counts: &[(String, u64)], limits: &[(String, u64)]| {
        let limit = |name: &str| limits.iter().find(|(it, _)| it == name).map_or(0, |it| it.1);
        counts.iter().all(|(name, count)| *count <= limit(name))
    };
    let tables_fit = scope.would.changes.iter().all(|now| {
        shown.would.changes.iter().any(|then| {
            now.table == then.table
                && now.inserted <= then.inserted
                && now.updated <= then.updated
                && now.deleted <= then.deleted
                && now.truncated <= then.truncated
                && now.dropped <= then.dropped
        })
    });
    tables_fit
        && fit(&scope.would.notifications, &shown.would.notifications)
        && fit(&scope.sizes, &shown.sizes)
        && scope.codes.iter().all(|code| shown.codes.contains(code))
}

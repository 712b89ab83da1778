//! Deeds as lists and alerts have them, and the filters that choose them.

use super::{OpenAttempt, Proven, is_pending, proven};
use crate::{Error, ErrorKind, time};
use attestor_ledger::{Filter, Listing, View};
use attestor_sandbox::api::{Deed, Effect, Level, Outcome, Verdict};
use attestor_sandbox::{Core, Named};
use serde::Serialize;
use serde_json::{Value, json};

/// What a list can be narrowed to. The last is no verdict, but people look for it among them.
pub const VERDICTS: [&str; 4] = ["VERIFIED", "MISMATCH", "UNVERIFIABLE", "STOPPED"];

const STOP_CODES: [&str; 2] = ["guard_refused", "guard_awaiting_approval"];

/// Whether the guard stopped something of its action.
pub fn is_stop(deed: &Deed) -> bool {
    deed.reasons.iter().any(|reason| STOP_CODES.contains(&reason.code.as_str()))
}

pub fn listing_of(deed: &Deed) -> Listing<'_> {
    let Deed { time, verdict, level, target, verb, actor, .. } = deed;
    Listing {
        time,
        verdict: verdict.name(),
        level: level.name(),
        target,
        verb,
        actor: actor.as_deref(),
    }
}

/// A filter as a person gives it.
pub struct Selection {
    pub filter: Filter,
    pub code: Option<String>,
}

impl From<Selection> for Filter {
    fn from(Selection { mut filter, code }: Selection) -> Self {
        let is_of_stops = filter.verdict.take_if(|verdict| verdict == "STOPPED").is_some();
        filter.codes.extend(is_of_stops.then(|| STOP_CODES.map(str::to_owned).to_vec()));
        filter.codes.extend(code.map(|code| vec![code]));
        filter
    }
}

/// As the ledger's index would have it, from the deed alone.
pub(super) fn fits(deed: &Deed, filter: &Filter) -> bool {
    let Listing { time, verdict, level, target, verb, actor } = listing_of(deed);
    let wanted = [&filter.verdict, &filter.level, &filter.target, &filter.verb, &filter.actor];
    let found = [Some(verdict), Some(level), Some(target), Some(verb), actor];
    wanted
        .into_iter()
        .zip(found)
        .all(|(wanted, found)| wanted.is_none() || wanted.as_deref() == found)
        && filter.since.as_deref().is_none_or(|since| since <= time)
        && filter.until.as_deref().is_none_or(|until| time < until)
        && filter.codes.iter().all(|codes| deed.reasons.iter().any(|it| codes.contains(&it.code)))
}

/// One deed. Only its `summary` is private.
#[derive(Serialize)]
pub struct Listed {
    pub id: String,
    pub deed: u64,
    pub verdict: Verdict,
    level: Level,
    required: Level,
    effect: Effect,
    outcome: Option<Outcome>,
    pending: bool,
    amends: Option<u64>,
    pub verb: String,
    pub target: String,
    actor: Option<String>,
    pub time: String,
    reasons: Value,
    caveat: String,
    leaf: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

/// One altered deed must not hide the others.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Entry {
    Listed(Box<Listed>),
    Altered { deed: u64, altered: String },
}

impl Entry {
    pub fn index(&self) -> u64 {
        match self {
            Self::Listed(listed) => listed.deed,
            Self::Altered { deed, .. } => *deed,
        }
    }
}

/// Proves each deed under `key` before it gives that out.
pub struct Reader<'a> {
    pub view: &'a View<'a>,
    pub core: &'a Core,
    pub key: &'a str,
    pub sees_evidence: bool,
}

impl Reader<'_> {
    pub fn proven(&self, index: u64) -> Result<Proven, Error> {
        proven(self.view, self.core, self.key, index)
    }

    pub fn listed(&self, proven: &Proven) -> Result<Listed, Error> {
        let summary =
            self.sees_evidence.then(|| proven.checked()).transpose()?.map(|it| it.summary);
        let (pending, caveat) =
            (is_pending(self.view, &proven.deed)?, self.core.caveat(proven.deed.effect)?);
        let Deed {
            id,
            index,
            verdict,
            level,
            required,
            effect,
            outcome,
            amends,
            verb,
            target,
            actor,
            time,
            reasons,
            ..
        } = proven.deed.clone();
        let reasons = reasons
            .iter()
            .map(|it| json!({"level": it.level, "class": it.class, "code": it.code}))
            .collect();
        let leaf = proven.leaf.clone();
        Ok(Listed {
            id,
            deed: index,
            verdict,
            level,
            required,
            effect,
            outcome,
            pending,
            amends,
            verb,
            target,
            actor,
            time,
            reasons,
            caveat,
            leaf,
            summary,
        })
    }

    /// Actions' latest deeds below `before`, the newest first.
    pub fn entries(&self, filter: &Filter, before: u64, limit: u64) -> Result<Vec<Entry>, Error> {
        let entry = |deed| match self.proven(deed) {
            Err(error) if error.kind() == ErrorKind::Altered => {
                Ok(Entry::Altered { deed, altered: error.to_string() })
            }
            Ok(proven)
                if !self.view.is_indexed(deed, &proven.deed.id, &listing_of(&proven.deed))? =>
            {
                Ok(Entry::Altered {
                    deed,
                    altered: format!(
                        "the ledger's index says otherwise of deed {deed} than the deed does"
                    ),
                })
            }
            proven => Ok(Entry::Listed(Box::new(self.listed(&proven?)?))),
        };
        self.view.latest(filter, before, limit)?.into_iter().map(entry).collect()
    }

    /// Each with the end of its lease. No signature is checked.
    pub fn open_attempts(&self, limit: u64) -> Result<Vec<(OpenAttempt, String)>, Error> {
        let mut all = Vec::new();
        for (id, lease_until) in self.view.open_attempts(limit)? {
            let attempt =
                self.view.unsigned_attempt(&id)?.as_deref().map(OpenAttempt::of).transpose()?;
            all.extend(attempt.map(|attempt| (attempt, time::of_millisecond(lease_until))));
        }
        Ok(all)
    }
}

//! Holds the notifications that were delivered against the statements, the claim and `also`.

use crate::context::{Context, Step};
use crate::effect::Effect;
use crate::findings::{Findings, notified};
use crate::footprint::Footprint;
use crate::guard::Spent;
use crate::origin::is_made_by;
use crate::scrubbed::{is_scrubbed, not_comparable};
use crate::settings::Allowance;
use crate::tokens::{is_word, name, position_of, tokens};
use attestor_sdk::postgres::BoundActivity;
use attestor_sdk::{Account, Gap};
use sqlparser::tokenizer::Token;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub struct Channel {
    /// Both are the number delivered, where that is known.
    pub at_least: u64,
    at_most: u64,
    calls: u64,
    /// How many the SQL itself sends there.
    asked: u64,
    /// A function or a block called it, and the SQL does not tell whether it should.
    may_be_asked: bool,
}

impl Channel {
    /// Before the commit, nothing tells which calls will be folded into one.
    pub fn take_calls_as_sent(&mut self) {
        self.at_least = self.at_most;
    }
}

pub fn by_channel(activity: &BoundActivity, steps: &[Step]) -> BTreeMap<String, Channel> {
    let mut channels: BTreeMap<String, Channel> = BTreeMap::new();
    for step in steps {
        let calls: Vec<_> =
            step.statement.watches.iter().flat_map(|watch| &watch.notify_calls).collect();
        let named = if calls.is_empty() { Vec::new() } else { named_channels(step) };
        let named: Vec<_> =
            named.into_iter().map(|name| name.filter(|it| !is_scrubbed(it))).collect();
        for (name, count) in calls {
            let channel = channels.entry(name.clone()).or_default();
            let is_named = named.iter().any(|it| it.as_ref() == Some(name));
            channel.calls += count;
            channel.at_most = channel.calls;
            channel.may_be_asked |= named.contains(&None)
                || (!is_named
                    && matches!(step.footprint, Footprint::Read | Footprint::Opaque)
                    && named.is_empty());
            channel.at_least |=
                u64::from(is_named && step.statement.tag.as_deref() == Some("NOTIFY"));
        }
        let rows = step
            .statement
            .tag
            .as_deref()
            .and_then(|tag| tag.rsplit(' ').next()?.parse().ok())
            .unwrap_or(1_u64);
        for name in named.into_iter().flatten() {
            let channel = channels.entry(name).or_default();
            channel.asked += rows.max(1);
            channel.may_be_asked |= !matches!(step.statement.tag.as_deref(), Some("NOTIFY"))
                && rows <= 1
                && channel.at_most > channel.asked;
        }
    }
    if let Ok(delivered) = &activity.delivered {
        for (name, channel) in &mut channels {
            channel.at_least =
                delivered.iter().find(|(it, _)| it == name).map_or(0, |(_, count)| *count);
            channel.at_most = channel.at_least;
        }
    }
    channels
}

/// The channel of a NOTIFY, and of each `pg_notify` in the text. `None` is one that is computed.
fn named_channels(step: &Step) -> Vec<Option<String>> {
    let tokens = tokens(step.statement.sql.as_deref().unwrap_or_default());
    if let [verb, channel, ..] = tokens.as_slice()
        && is_word(verb, "notify")
    {
        return vec![name(channel)];
    }
    let channel = |[_, _, argument, next]: &[Token; 4]| match (argument, next) {
        (Token::SingleQuotedString(name), Token::Comma | Token::DoubleColon) => Some(name.clone()),
        (Token::Placeholder(number), Token::Comma | Token::DoubleColon) => {
            let parameter = step.statement.parameters.get(position_of(number)?)?;
            parameter.text.clone().or_else(|| String::from_utf8(parameter.binary.clone()?).ok())
        }
        _ => None,
    };
    tokens
        .array_windows()
        .filter(|[name, open, _, _]| is_word(name, "pg_notify") && *open == Token::LParen)
        .map(channel)
        .collect()
}

/// How many notifications `also` allows on a channel.
fn allowance(context: &Context, channel: &str, base: u64) -> u64 {
    let mut by_cause = BTreeMap::new();
    for line in context.bounds.also.iter().filter(|it| it.operation.is_none() && it.name == channel)
    {
        let cause = line.cause.as_ref().map(|(name, it)| (context.catalog.called(name), *it));
        let rows_of = |step: &Step| {
            let (table, operation) = cause.and_then(|(table, it)| Some((table?, it)))?;
            let is_cause = |it: &&Effect| it.operation == operation && it.is_within(table);
            // A trigger for each statement runs even if no row matched.
            let is_written = (context.tables_written(step).iter().flatten())
                .any(|(write, it)| it.is_within(table) && write.operations.contains(&operation));
            Some(
                step.effects
                    .iter()
                    .filter(is_cause)
                    .map(|it| it.count)
                    .sum::<u64>()
                    .max(is_written.into()),
            )
        };
        let rows = cause.map_or(base, |_| context.steps.iter().filter_map(rows_of).sum());
        let most =
            by_cause.entry(cause.map(|(table, it)| (table.map(|it| it.oid), it))).or_default();
        *most = line.count.saturating_mul(rows).max(*most);
    }
    by_cause.into_values().fold(0, u64::saturating_add)
}

/// The line that would allow `count` notifications from the change that first called for one.
fn suggestion(context: &Context, channel: &str, count: u64) -> Option<String> {
    let notifies = |step: &&Step| {
        step.statement.watches.iter().flat_map(|it| &it.notify_calls).any(|(it, _)| it == channel)
    };
    let step = context.steps.iter().find(notifies)?;
    let named = context.tables_written(step).unwrap_or_default();
    let cause = step.effects.iter().max_by_key(|it| (is_made_by(&named, it), it.count))?;
    let alike = context.steps.iter().flat_map(|it| &it.effects);
    let alike = alike.filter(|it| (it.name, it.operation) == (cause.name, cause.operation));
    let line = Allowance {
        name: channel.to_owned(),
        operation: None,
        count: count.div_ceil(alike.map(|it| it.count).sum::<u64>().max(1)),
        cause: Some((cause.name.to_owned(), cause.operation)),
    };
    line.line()
}

/// `base` is the number of rows that the action meant to change.
pub fn check(
    activity: &BoundActivity,
    channels: &BTreeMap<String, Channel>,
    claim: Option<&Account>,
    context: &Context,
    base: u64,
    spent: &mut Spent,
    findings: &mut Findings,
) {
    let claimed: BTreeMap<_, _> =
        claim.iter().flat_map(|it| &it.notifications).map(|(name, count)| (name, *count)).collect();
    if claimed.keys().any(|name| is_scrubbed(name)) {
        return findings.gap(not_comparable("A channel in the claim"));
    }
    let is_whole = !activity.unnamed_channel
        && activity.statements.iter().all(|it| it.watched || !it.committed);
    if activity.unnamed_channel {
        findings.gap(Gap::new(
            "notifications_not_counted",
            "A notification may have been sent while the relay's trace was off.",
        ));
    }
    let is_whole = is_whole && context.hold.is_none_or(|hold| hold.is_last);
    for name in channels.keys().chain(claimed.keys().copied()).collect::<BTreeSet<_>>() {
        let (mut channel, claimed) =
            (channels.get(name).cloned().unwrap_or_default(), claimed.get(name).copied());
        let (meant, mut brought) =
            (claimed.unwrap_or(channel.asked), allowance(context, name, base));
        if claimed.is_some() && context.hold.is_some() {
            let excused = brought.min(channel.at_most.saturating_sub(channel.asked));
            (channel.at_most, brought) = spent.add_notifications(name, channel.at_most, excused);
            channel.take_calls_as_sent();
        }
        let allowed = meant.saturating_add(brought);
        let sent = notified(channel.at_least, name);
        // The SQL's own may have been folded into one, and so left room for another's.
        let may_be_masked = claimed.is_none()
            && channel.asked > 1
            && channel.at_least > 1
            && channel.calls > allowed
            && channel.at_most <= allowed;
        // `also` does not cover those that the SQL itself sends past the claim.
        let may_be_own = channel.asked > meant && (meant + 1..=allowed).contains(&channel.at_least);
        if may_be_own {
            let message = format!(
                "Postgres {sent}. The claim says {meant}, and the SQL itself asks for more."
            );
            findings.gap(Gap::new("notifications_not_counted", message));
        } else if may_be_masked
            || (channel.at_most > allowed && channel.may_be_asked && claim.is_none())
        {
            findings.gap(Gap::new(
                "footprint_unknown",
                format!(
                    "The SQL does not tell how often it should notify {name}, and no claim does."
                ),
            ));
        } else if channel.at_least > allowed {
            findings.violation(
                "unexpected_notification",
                match (claimed, claim) {
                    (Some(claimed), _) => format!("Postgres {sent}. The claim says {claimed}."),
                    _ if meant > 0 => format!("Postgres {sent}. The SQL was for {meant}."),
                    (None, Some(_)) => format!("Postgres {sent}, which the claim leaves out."),
                    (None, None) => format!("Postgres {sent}, which the SQL did not ask for."),
                },
            );
            findings.suggest(suggestion(context, name, channel.at_least - meant));
        } else if let Some(claimed) =
            claimed.filter(|claimed| channel.at_most < *claimed && is_whole)
        {
            let most = if channel.at_least < channel.at_most { " at most" } else { "" };
            findings.violation(
                "missing_change",
                format!(
                    "Postgres {}{most}. The claim says {claimed}.",
                    notified(channel.at_most, name)
                ),
            );
        } else if channel.at_most > allowed || claimed > Some(channel.at_least) {
            let why = activity
                .delivered
                .as_ref()
                .err()
                .map_or("not every transaction was watched to its end", String::as_str);
            findings.gap(Gap::new("notifications_not_counted", format!("NOTIFY was called {} times for {name}, and how many were delivered is not known: {why}.", channel.at_most)));
        }
    }
}

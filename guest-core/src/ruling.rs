//! The guard: whether a write may go ahead, and what the action's deed then says of it.

use crate::api::{
    Asking, Case, Change, ChangeLog, Class, Effect, GuardDecision, Judgement, Level, Outcome,
    Reason, Ruling, Standing, Subject, Verdict,
};
use crate::approval::{self, Asked};
use crate::verdict::decide;
use crate::{admission, codes, judgement};

const SENTENCES: usize = 3;

/// Whatever keeps the evidence from being judged stops the write too.
pub fn rule(subject: Subject, case: &Case, asking: Option<Asking>) -> Ruling {
    let (mut reasons, mut would, mut differences) = (Vec::new(), None, Vec::new());
    for testimony in &case.connectors {
        let admitted = admission::admit(testimony);
        let observation =
            admitted.observation.filter(|_| testimony.change_log != ChangeLog::Unread);
        let Some(observation) = observation else {
            let unread = || {
                codes::NOT_OBSERVED.reason(
                    Level::L2,
                    Class::Gap,
                    "The connector did not look at it.",
                )
            };
            reasons.push(admitted.gaps.into_iter().next().unwrap_or_else(unread));
            continue;
        };
        if case.writes == Some(false) && observation.change == Change::Changed {
            let message = "The rule says that the verb does not write.";
            reasons.push(codes::UNEXPECTED_WRITE.reason(Level::L2, Class::Violation, message));
        }
        reasons.extend(observation.reasons.iter().cloned());
        would = would.or_else(|| observation.observed.clone());
        differences.extend(observation.differences.iter().cloned());
    }
    reasons
        .extend(case.obstacles.iter().flat_map(|it| codes::gaps(&it.code, Level::L0, &it.message)));
    reasons.extend(case.checks.iter().flat_map(admission::objections_beforehand));

    let (notes, mut objections): (Vec<_>, Vec<_>) = reasons
        .into_iter()
        .filter(|it| it.class != Class::Pass)
        .partition(|it| it.class == Class::Note);
    objections.sort_by_key(|reason| reason.class != Class::Violation);
    let mut seen = std::collections::BTreeSet::new();
    objections.retain(|reason| seen.insert(reason.message.clone()));

    let (changes, ways_on) = notes.split_at(notes.len().min(1));
    let findings = sentences(changes.iter().chain(objections.iter().take(SENTENCES)));
    let (what, so) = match subject {
        Subject::Call => ("call", "it did not run and nothing changed"),
        Subject::Statement => ("statement", "it did not run and nothing changed"),
        Subject::Transaction => ("transaction", "nothing changed"),
    };
    let way_on = match objections.first().map(|reason| reason.class) {
        Some(Class::Gap) => "Attestor could not tell that it is safe. Tell the person in charge.",
        _ => "Do not send it again as it is. Correct it, or ask the person in charge to allow it.",
    };
    let stopped = format!("Attestor stopped this {what}, so {so}.");
    // A statement has yet to run, so there are no rows to show.
    let asked = asking
        .filter(|_| subject != Subject::Statement)
        .and_then(|asking| approval::ask(asking, &objections, would.as_ref(), case.now));
    let (standing, scope, message, hint) = match asked {
        None => {
            let standing = if objections.is_empty() { Standing::Clear } else { Standing::Refused };
            let hint = format!("{way_on} {}", sentences(ways_on.iter())).trim_end().to_owned();
            (standing, None, format!("{stopped} {findings}"), hint)
        }
        Some(Asked { standing: Standing::Approved, scope, sentence }) => {
            (Standing::Approved, Some(scope), sentence, String::new())
        }
        Some(Asked { standing: Standing::AwaitingApproval, scope, sentence }) => {
            let hint = format!(
                "Ask the person in charge to run `attestor approve {} --by NAME`, and then send the same again.",
                as_shell_word(&case.action.id)
            );
            (
                Standing::AwaitingApproval,
                Some(scope),
                format!("{stopped} {sentence} {findings}"),
                hint,
            )
        }
        Some(Asked { standing, sentence, .. }) => {
            let hint = "Do not send it again.".to_owned();
            (standing, None, format!("{stopped} {sentence} {findings}"), hint)
        }
    };
    Ruling { subject, standing, scope, message, hint, findings, objections, would, differences }
}

/// An id is the agent's text, and a person will paste the command.
fn as_shell_word(id: &str) -> &str {
    let is_plain = id.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.:/".contains(&it));
    if is_plain && !id.starts_with('-') { id } else { "ID" }
}

fn sentences<'a>(reasons: impl Iterator<Item = &'a Reason>) -> String {
    Vec::from_iter(reasons.map(|reason| reason.message.as_str())).join(" ")
}

/// The verdict stays that of the report, so a refusal's reasons join it as notes.
pub fn conclude(case: &Case, rulings: &[Ruling], is_dry_run: bool) -> (Judgement, GuardDecision) {
    let with = |standing| rulings.iter().filter(move |it| it.standing == standing);
    // What a person can still let through comes first.
    let refusals = Vec::from_iter(with(Standing::AwaitingApproval).chain(with(Standing::Refused)));
    let mut judgement = match refusals.first() {
        // The tool never ran, so there is nothing to observe.
        Some(ruling) if ruling.subject == Subject::Call => {
            let mut judgement = judgement::judge(&Case { verify: Some(Level::L0), ..case.clone() });
            let report =
                judgement.reasons.iter_mut().filter(|it| it.code == codes::REPORTED_REFUSAL.name);
            report.for_each(|it| {
                *it = codes::REPORTED_REFUSAL.reason(
                    Level::L0,
                    Class::Pass,
                    "Attestor kept the tool from running.",
                )
            });
            Judgement { verdict: decide(&judgement.reasons, Level::L0).verdict, ..judgement }
        }
        _ => judgement::judge(case),
    };
    let is_real = |ruling: &&&Ruling| !is_dry_run || ruling.subject != Subject::Transaction;
    let tried = rulings.iter().find(|it| it.subject == Subject::Transaction);
    let (decision, code, shown, message) = match refusals.iter().find(is_real) {
        Some(&ruling) if ruling.standing == Standing::AwaitingApproval => {
            let code = codes::GUARD_AWAITING_APPROVAL;
            (GuardDecision::AwaitingApproval, code, Some(ruling), ruling.message.clone())
        }
        Some(&ruling) => {
            (GuardDecision::Refused, codes::GUARD_REFUSED, Some(ruling), ruling.message.clone())
        }
        None if is_dry_run => {
            (GuardDecision::DryRun, codes::GUARD_DRY_RUN, tried, dry_run_message(tried))
        }
        None => {
            let message = "The guard let it go ahead.".to_owned();
            (GuardDecision::Allowed, codes::GUARD_ALLOWED, None, message)
        }
    };
    judgement.reasons.push(code.reason(Level::L0, Class::Note, &message));
    let as_note = |it: &Reason| Reason { class: Class::Note, ..it.clone() };
    judgement.reasons.extend(refusals.iter().flat_map(|ruling| &ruling.objections).map(as_note));
    for Ruling { message, objections, .. } in with(Standing::Approved) {
        judgement.reasons.push(codes::GUARD_APPROVED.reason(Level::L0, Class::Note, message));
        judgement.reasons.extend(objections.iter().map(as_note));
    }
    if let Some(approved) = with(Standing::Approved).next() {
        judgement.summary = format!("{} {}", judgement.summary, approved.message);
    }
    // The relay has no record of a statement that never ran, so nothing else shows that the success is not whole.
    if refusals.iter().any(|ruling| ruling.subject == Subject::Statement)
        && (judgement.verdict, judgement.outcome) == (Verdict::Verified, Some(Outcome::Success))
        && case.action.claim.is_none()
    {
        let gap = "Success was reported, and a statement was stopped.";
        judgement.reasons.push(codes::GUARD_REFUSED.reason(judgement.level, Class::Gap, gap));
        judgement.verdict = Verdict::Unverifiable;
    }
    if decision != GuardDecision::Allowed {
        let has_changed = matches!(judgement.effect, Effect::StateChanged | Effect::VerifiedEffect);
        judgement.summary = match has_changed {
            true => {
                format!("{message} Other writes of the action did commit. {}", judgement.summary)
            }
            false => message,
        };
    }
    if let Some(ruling) = shown {
        judgement.advice = (!ruling.objections.is_empty()).then(|| ruling.hint.clone());
        judgement.differences.splice(..0, ruling.differences.iter().cloned());
    }
    (judgement, decision)
}

fn dry_run_message(tried: Option<&Ruling>) -> String {
    let more = match tried {
        Some(ruling) if ruling.objections.is_empty() => format!(" {}", ruling.findings),
        Some(ruling) => format!(" The guard would stop it. {}", ruling.findings),
        None => String::new(),
    };
    format!("This was a dry run, so nothing changed.{more}")
}

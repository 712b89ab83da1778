//! What an alert says. Unless private text is asked for, it has only what the public deed has.

use super::{AWAITING_APPROVAL, MISMATCH};
use crate::config::WebhookConfig;
use crate::evidence::Evidence;
use crate::log::{self, Reader};
use crate::store::Store;
use crate::time::of_millisecond;
use crate::{Error, ErrorKind};
use attestor_ledger::{Alert, View};
use attestor_sandbox::api::Class;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

/// Slack cuts a message at 4,000.
const MAX_QUOTED_CHARACTERS: usize = 500;

#[derive(Default)]
struct Facts {
    /// The verb, the target and the actor.
    names: Option<(String, String, Option<String>)>,
    codes: Vec<String>,
    summary: Option<String>,
    deed: Value,
    proof: Option<String>,
}

/// `page` is the URL of the service's page.
pub(super) fn body(
    store: &Store,
    alert: &Alert,
    settings: &WebhookConfig,
    page: &str,
) -> Result<String, Error> {
    let facts = match store.read(|view| facts(store, view, alert, settings.has_private_text)) {
        // One alert that cannot be made must not hold up the rest.
        Err(error) if matches!(error.kind(), ErrorKind::Altered | ErrorKind::NotFound) => Facts {
            summary: Some("Its record in the ledger is missing, or does not verify.".to_owned()),
            ..Facts::default()
        },
        facts => facts?,
    };
    let url = format!("{page}/#action={}", utf8_percent_encode(&alert.action_id, NON_ALPHANUMERIC));
    let body = match settings.is_for_slack {
        true => {
            json!({"text": for_slack(alert, &facts, &url), "unfurl_links": false, "unfurl_media": false})
        }
        false => {
            let (verb, target, actor) =
                facts.names.map_or((None, None, None), |it| (Some(it.0), Some(it.1), it.2));
            json!({
                "type": format!("action.{}", alert.kind), "timestamp": of_millisecond(alert.at),
                "data": {"id": alert.action_id, "verb": verb, "target": target, "actor": actor, "codes": facts.codes, "summary": facts.summary, "url": url},
                "deed": facts.deed, "proof": facts.proof,
            })
        }
    };
    Ok(body.to_string())
}

fn facts(store: &Store, view: &View, alert: &Alert, is_private: bool) -> Result<Facts, Error> {
    let Some(index) = alert.position else {
        return of_open_attempt(
            &log::latest_evidence(store, view, &alert.action_id)?,
            alert,
            is_private,
        );
    };
    let reader =
        Reader { view, core: &store.core, key: &store.key(view)?, sees_evidence: is_private };
    let proven = reader.proven(index)?;
    let (deed, listed) = (&proven.deed, reader.listed(&proven)?);
    let reasons = deed.reasons.iter();
    let codes: Vec<_> = match alert.kind.as_str() {
        MISMATCH => reasons.filter(|it| it.class == Class::Violation).collect(),
        _ => reasons.skip_while(|it| !it.code.starts_with("guard_")).skip(1).collect(),
    };
    let codes = std::collections::BTreeSet::from_iter(codes.into_iter().map(|it| it.code.clone()));
    Ok(Facts {
        names: Some((deed.verb.clone(), deed.target.clone(), deed.actor.clone())),
        codes: codes.into_iter().collect(),
        summary: listed.summary.clone(),
        deed: json!(listed),
        proof: proven.proof,
    })
}

fn of_open_attempt(evidence: &Evidence, alert: &Alert, is_private: bool) -> Result<Facts, Error> {
    let (call, rulings) =
        (evidence.action()?.call, evidence.guard.iter().flat_map(|it| &it.rulings));
    let asks = alert.kind == AWAITING_APPROVAL;
    let stop = rulings.flat_map(|it| &it.stop).rfind(|it| it.request.is_some() == asks);
    Ok(Facts {
        names: Some((call.verb, call.target, call.actor)),
        codes: stop.iter().flat_map(|it| it.codes.clone()).collect(),
        summary: stop.filter(|_| is_private).map(|stop| stop.findings.clone()),
        ..Facts::default()
    })
}

fn for_slack(alert: &Alert, facts: &Facts, url: &str) -> String {
    let (heading, label) = match alert.kind.as_str() {
        MISMATCH => ("A report does not match the system", "See what changed"),
        AWAITING_APPROVAL => ("A write awaits your approval", "See the rows, and approve or deny"),
        _ => ("A write was stopped", "See what it would have changed"),
    };
    let mut lines = vec![format!("*Attestor: {heading}.*")];
    lines.extend(facts.names.iter().map(|(verb, target, actor)| {
        let by = actor.as_ref().map(|actor| format!(" by {}", as_code(actor))).unwrap_or_default();
        format!("{} on {}{by}", as_code(verb), as_code(target))
    }));
    let why = Vec::from_iter(facts.codes.iter().map(|code| code.replace('_', " "))).join(", ");
    lines.extend((!why.is_empty()).then(|| format!("Why: {why}")));
    lines.extend(facts.summary.as_deref().map(|summary| format!("```{}```", as_text(summary))));
    lines.push(format!("<{url}|{label}> · {}", as_code(&alert.action_id)));
    lines.join("\n")
}

/// Within a code span, Slack makes no link, mention or markup of it.
fn as_code(text: &str) -> String {
    format!("`{}`", as_text(text))
}

fn as_text(text: &str) -> String {
    let plain = text.chars().take(MAX_QUOTED_CHARACTERS).map(|it| match it {
        '`' => '\'',
        it if it.is_control() => ' ',
        it => it,
    });
    String::from_iter(plain).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

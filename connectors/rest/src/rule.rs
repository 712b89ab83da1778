//! A rule's `with` table.

use attestor_sdk::expect::Expectations;
use attestor_sdk::json::{FieldError, Fields};
use attestor_sdk::template::{LocatorPattern, Scope, SyntaxError, UrlTemplate};
use attestor_sdk::{Call, Settings};
use std::time::Duration;

const KEYS: &[&str] = &[
    "get",
    "expect",
    "match",
    "locate",
    "absent",
    "creates",
    "container",
    "attempts",
    "interval",
    "on_not_found",
];

/// With a pause between each two, this many stay within the host's default cap on exchanges.
const MAX_ATTEMPTS: u64 = 100;

const DEFAULT_INTERVAL: Duration = Duration::from_millis(500);

pub struct Rule {
    pub get: UrlTemplate,
    pub expect: Expectations,
    /// The action is a delete.
    pub absent: bool,
    /// Whether each action makes a new record, where the rule says so.
    pub creates: Option<bool>,
    pub container: Option<UrlTemplate>,
    pub attempts: u64,
    pub interval: Duration,
    pub not_found_is_gap: bool,
    locate: Vec<(String, LocatorPattern)>,
}

impl Rule {
    /// `None` when the rule has no `with` table.
    pub fn read(settings: &Settings) -> Result<Option<Self>, FieldError> {
        if settings.rule.is_none() {
            return Ok(None);
        }
        let with = settings.rule()?.only(KEYS)?;
        let locate = patterns(&with)?;
        let rule = Self {
            get: with.required("get", url(&with, "get", &locate)?)?,
            expect: Expectations::read(&with)?,
            absent: with.flag("absent")?.unwrap_or(false),
            creates: with.flag("creates")?,
            container: url(&with, "container", &locate)?,
            attempts: with.count("attempts")?.unwrap_or(1),
            interval: with.duration("interval")?.unwrap_or(DEFAULT_INTERVAL),
            not_found_is_gap: with
                .choice("on_not_found", &[("violation", false), ("gap", true)])?
                .unwrap_or(false),
            locate,
        };
        if !(1..=MAX_ATTEMPTS).contains(&rule.attempts) {
            return Err(
                with.error("attempts", format!("`attempts` must be from 1 to {MAX_ATTEMPTS}"))
            );
        }
        if rule.absent && !rule.expect.is_empty() {
            return Err(with.error("expect", "a record that is `absent` has no fields to `expect`"));
        }
        Ok(Some(rule))
    }

    pub fn scope<'a>(&self, call: &'a Call) -> Scope<'a> {
        let mut scope = Scope::of(call);
        for (name, pattern) in &self.locate {
            scope.locate(name, pattern);
        }
        scope
    }
}

fn patterns(with: &Fields) -> Result<Vec<(String, LocatorPattern)>, FieldError> {
    let Some(locate) = with.object("locate")? else {
        return Ok(Vec::new());
    };
    let pattern = |name: &str| {
        let parsed = LocatorPattern::parse(locate.required(name, locate.text(name)?)?);
        Ok((name.to_owned(), parsed.map_err(|SyntaxError(message)| locate.error(name, message))?))
    };
    locate.keys().map(pattern).collect()
}

fn url(
    with: &Fields,
    key: &str,
    locate: &[(String, LocatorPattern)],
) -> Result<Option<UrlTemplate>, FieldError> {
    let Some(text) = with.text(key)? else {
        return Ok(None);
    };
    let template =
        UrlTemplate::parse(text).map_err(|SyntaxError(message)| with.error(key, message))?;
    for path in template.placeholders() {
        if let [source, rest @ ..] = path.steps()
            && source == "located"
            && !locate.iter().any(|(name, _)| rest == std::slice::from_ref(name))
        {
            return Err(with
                .error(key, format!("`{key}` uses {{{path}}}, and `locate` has no such pattern")));
        }
    }
    Ok(Some(template))
}

//! `guard`, on a target or a rule.

use super::Config;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GuardMode {
    Off,
    Refuse,
    Ask,
}

impl GuardMode {
    pub const NAMES: &[(&str, Self)] =
        &[("off", Self::Off), ("refuse", Self::Refuse), ("ask", Self::Ask)];
}

impl Config {
    /// In place of what any target or rule says.
    pub fn with_guard(self, mode: Option<GuardMode>) -> Self {
        Self { guard: mode.or(self.guard), ..self }
    }

    /// Without a `verb`, for what no rule speaks for. A rule that observes another target follows that one too.
    pub fn guard_mode(&self, target: &str, verb: Option<&str>) -> GuardMode {
        let rule = verb.and_then(|verb| self.rule_for(target, verb));
        let of_target = |name: &str| self.targets.get(name)?.guard;
        let observed = || of_target(rule?.observe.as_ref()?);
        let mode =
            self.guard.or(rule.and_then(|rule| rule.guard)).or(of_target(target)).or_else(observed);
        mode.unwrap_or(GuardMode::Off)
    }

    pub fn is_guarded(&self, target: &str, verb: Option<&str>) -> bool {
        self.guard_mode(target, verb) != GuardMode::Off
    }

    /// Whether any transaction on the target may be guarded.
    pub fn may_guard(&self, target: &str) -> bool {
        let mut rules = self
            .rules
            .iter()
            .filter(|it| it.target == target || it.observe.as_deref() == Some(target));
        self.is_guarded(target, None)
            || rules.any(|rule| {
                self.is_guarded(&rule.target, None)
                    || self.guard.or(rule.guard).is_some_and(|it| it != GuardMode::Off)
            })
    }
}

//! Short ways to fill in the WIT's records.

use crate::json::{self, Value};
use crate::{
    Action, Change, Class, Description, Found, Interpretation, Level, Objection, ObjectionClass,
    Observation, ReadBack, Reason, ReasonCode, Verb, gap,
};

impl Description {
    /// Starts with the codes of the gaps that this SDK gives.
    pub fn new(name: &str, version: &str, level: Level) -> Self {
        let description = Self {
            name: name.to_owned(),
            version: version.to_owned(),
            verbs: Vec::new(),
            level,
            codes: Vec::new(),
            capabilities: Vec::new(),
            refused_credentials: Vec::new(),
            usual_url: None,
        };
        description.with_codes(gap::CODES)
    }

    /// A check speaks for no level, and starts with no codes.
    pub fn of_check(name: &str, version: &str) -> Self {
        Self { codes: Vec::new(), ..Self::new(name, version, Level::L0) }
    }

    /// Asks for capabilities by name.
    pub fn wanting(mut self, capabilities: &[&str]) -> Self {
        self.capabilities.extend(capabilities.iter().map(|&name| name.to_owned()));
        self
    }

    pub fn usually_at(self, url: &str) -> Self {
        Self { usual_url: Some(url.to_owned()), ..self }
    }

    /// Declares each code with its meaning and advice.
    pub fn with_codes(self, codes: &[(&str, &str, &str)]) -> Self {
        codes.iter().fold(self, |it, (code, meaning, advice)| it.with_code(code, meaning, advice))
    }

    pub fn with_verb(mut self, name: &str, writes: bool) -> Self {
        self.verbs.push(Verb { name: name.to_owned(), writes });
        self
    }

    /// Declares a reason code. `advice` tells a person what to do next, and may be empty.
    pub fn with_code(mut self, code: &str, meaning: &str, advice: &str) -> Self {
        let [code, meaning, advice] = [code, meaning, advice].map(str::to_owned);
        self.codes.retain(|known| known.code != code);
        self.codes.push(ReasonCode { code, meaning, advice });
        self
    }
}

impl Reason {
    pub fn new(level: Level, class: Class, code: &str, message: impl Into<String>) -> Self {
        Self { level, class, code: code.to_owned(), message: message.into() }
    }
}

impl Action {
    /// `None` if it is missing or null.
    pub fn argument(&self, key: &str) -> Option<Value> {
        json::parse(&self.arguments).ok()?.present(key).cloned()
    }
}

impl Objection {
    /// The action breaks the check's rule.
    pub fn violation(code: &str, message: impl Into<String>) -> Self {
        Self { class: ObjectionClass::Violation, code: code.to_owned(), message: message.into() }
    }

    /// The check lacks what it needs to tell.
    pub fn gap(code: &str, message: impl Into<String>) -> Self {
        Self { class: ObjectionClass::Gap, ..Self::violation(code, message) }
    }
}

impl Observation {
    /// An observation that holds just a read-back.
    pub fn found(found: Found, code: &str, message: impl Into<String>) -> Self {
        let read_back = ReadBack { found, code: code.to_owned(), message: message.into() };
        Self { read_back: Some(read_back), ..Self::default() }
    }
}

impl From<Reason> for Observation {
    fn from(reason: Reason) -> Self {
        Self { reasons: vec![reason], ..Self::default() }
    }
}

impl Default for Observation {
    fn default() -> Self {
        Self {
            read_back: None,
            reasons: Vec::new(),
            change: Change::NotObserved,
            locators: Vec::new(),
            look_again_ms: None,
            differences: Vec::new(),
            observed: None,
            data: None,
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the struct is generated")]
impl Default for Interpretation {
    fn default() -> Self {
        Self { outcome: None, writes: None, locators: Vec::new() }
    }
}

//! One file in a plugin's `cases/`. A stored format.

use super::exchanges;
use attestor_engine::{Action, Error, files};
use attestor_json::{FieldError, Fields, Object, Value};
use attestor_sandbox::api::{
    Class, Effect, Judgement, Level, Order, OtherAction, Outcome, Verdict,
};
use attestor_sandbox::{Exchange, History, Named};
use jiff::Timestamp;
use std::path::{Path, PathBuf};

const VERSION: u64 = 1;

/// Room for a few replies of the largest size.
const MAX_FILE_BYTES: u64 = 128 << 20;

/// For a case that has neither `now` nor an `at`: the start of 2027.
const DEFAULT_NOW: i64 = 1_798_761_600_000;

pub(crate) struct Case {
    pub file: PathBuf,
    pub action: Action,
    pub now: i64,
    /// For the look before the tool runs, which is made only if this is there.
    pub before: Option<Vec<Exchange>>,
    /// Absent until it has been recorded.
    pub exchanges: Option<Vec<Exchange>>,
    pub others: Others,
    pub expected: Option<Expected>,
    written: Object,
}

/// The ledger's other actions, whatever the connector asks for.
#[derive(Clone)]
pub(crate) struct Others(Vec<OtherAction>);

impl History for Others {
    fn other_actions(&self, _: Option<&str>) -> Result<Vec<OtherAction>, String> {
        Ok(self.0.clone())
    }
}

fn other_action(fields: Fields, own: &Action, now: i64) -> Result<OtherAction, FieldError> {
    let fields = fields.only(&["id", "order", "outcome", "codes"])?;
    Ok(OtherAction {
        id: fields.text("id")?.unwrap_or("other").to_owned(),
        verb: own.call.verb.clone(),
        order: fields.choice("order", Order::NAMES)?.unwrap_or(Order::Earlier),
        ended: now,
        outcome: fields.choice("outcome", Outcome::NAMES)?,
        codes: fields.texts("codes")?.into_iter().map(str::to_owned).collect(),
    })
}

pub(crate) struct Expected {
    verdict: Verdict,
    level: Option<Level>,
    effect: Option<Effect>,
    /// Each must be among the reasons.
    codes: Vec<String>,
}

impl Case {
    pub fn load(file: &Path) -> Result<Self, Error> {
        let refuse = |why: String| Error::invalid(format!("{}: {why}", file.display()));
        let text = files::read(file, MAX_FILE_BYTES).map_err(|error| refuse(error.to_string()))?;
        let value = attestor_json::parse(&text)
            .map_err(|error| refuse(format!("line {}: {}", error.line, error.message)))?;
        Self::read(&value, file).map_err(|error| refuse(error.to_string()))
    }

    fn read(value: &Value, file: &Path) -> Result<Self, FieldError> {
        let fields = Fields::new(value, Vec::new())?;
        if let Some(version) = fields.count("version")?.filter(|version| *version != VERSION) {
            return Err(fields.error(
                "version",
                format!("this release reads version {VERSION} of a case, not {version}"),
            ));
        }
        let fields = fields.only(&[
            "version",
            "about",
            "action",
            "now",
            "before",
            "exchanges",
            "others",
            "expect",
        ])?;
        let action = fields.required("action", fields.get("action"))?.to_string();
        let mut action =
            Action::parse(&action).map_err(|error| fields.error("action", error.to_string()))?;
        if action.id().is_empty() {
            action.set_id("case".to_owned());
        }
        let now = fields
            .read("now", "a time in RFC 3339", |value| value.as_str()?.parse::<Timestamp>().ok())?;
        let listed = |key| {
            fields
                .get(key)
                .map(|_| fields.objects(key)?.into_iter().map(exchanges::read).collect())
                .transpose()
        };
        let now = now.map(Timestamp::as_millisecond).or(action.call.at).unwrap_or(DEFAULT_NOW);
        let others = fields.objects("others")?.into_iter().map(|it| other_action(it, &action, now));
        Ok(Self {
            file: file.to_owned(),
            now,
            others: Others(others.collect::<Result<_, _>>()?),
            action,
            before: listed("before")?,
            exchanges: listed("exchanges")?,
            expected: fields.object("expect")?.map(Expected::read).transpose()?,
            written: value.as_object().cloned().unwrap_or_default(),
        })
    }

    pub fn name(&self) -> String {
        self.file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// How a judgement differs from what the case expects.
    pub fn complaint(&self, found: &Judgement) -> Option<String> {
        let Some(Expected { verdict, level, effect, codes }) = &self.expected else {
            return Some("It has no `expect`.".to_owned());
        };
        let differs = |wanted: Option<&str>, found: &str| {
            wanted
                .filter(|wanted| *wanted != found)
                .map(|wanted| format!("Expected {wanted}, and got {found}."))
        };
        let lacking =
            || codes.iter().find(|code| found.reasons.iter().all(|reason| reason.code != **code));
        differs(Some(verdict.name()), found.verdict.name())
            .or_else(|| differs(level.map(Named::name), found.level.name()))
            .or_else(|| differs(effect.map(Named::name), found.effect.name()))
            .or_else(|| {
                lacking().map(|code| {
                    format!(
                        "`{code}` is not among the codes: {}.",
                        found
                            .reasons
                            .iter()
                            .map(|reason| reason.code.as_str())
                            .collect::<Vec<_>>()
                            .join(", ")
                    )
                })
            })
    }

    /// Writes the file anew. `action` is its own, without any credential. What it expects is kept, if it says.
    pub fn save(
        &self,
        action: &Action,
        now: i64,
        made: &[Exchange],
        found: &Judgement,
    ) -> Result<(), Error> {
        let codes = found
            .reasons
            .iter()
            .filter(|reason| reason.level == found.level && reason.class != Class::Note)
            .map(|reason| reason.code.as_str().into());
        let expect = [
            ("verdict", found.verdict.name().into()),
            ("level", found.level.name().into()),
            ("codes", Value::Array(codes.collect())),
        ];
        let expect = self.written.get("expect").cloned().unwrap_or_else(|| Value::object(expect));
        let now = Timestamp::from_millisecond(now).unwrap_or_default().to_string();
        let list = |all: Vec<Value>| {
            format!(
                "[{}\n  ]",
                all.iter().map(|item| format!("\n    {item}")).collect::<Vec<_>>().join(",")
            )
        };
        let members = [
            ("version", Some(VERSION.to_string())),
            ("about", self.written.get("about").map(Value::to_string)),
            ("action", Some(action.to_json())),
            ("now", Some(Value::String(now).to_string())),
            (
                "before",
                self.written
                    .get("before")
                    .and_then(Value::as_array)
                    .map(|items| list(items.to_vec())),
            ),
            ("exchanges", Some(list(made.iter().filter_map(exchanges::written).collect()))),
            ("others", self.written.get("others").map(Value::to_string)),
            ("expect", Some(expect.to_string())),
        ];
        let lines: Vec<_> = members
            .into_iter()
            .filter_map(|(key, value)| Some(format!("  \"{key}\": {}", value?)))
            .collect();
        files::replace(&self.file, format!("{{\n{}\n}}\n", lines.join(",\n")).as_bytes())
    }
}

impl Expected {
    fn read(fields: Fields) -> Result<Self, FieldError> {
        let fields = fields.only(&["verdict", "level", "effect", "codes"])?;
        Ok(Self {
            verdict: fields.required("verdict", fields.choice("verdict", Verdict::NAMES)?)?,
            level: fields.choice("level", Level::NAMES)?,
            effect: fields.choice("effect", Effect::NAMES)?,
            codes: fields.texts("codes")?.into_iter().map(str::to_owned).collect(),
        })
    }
}

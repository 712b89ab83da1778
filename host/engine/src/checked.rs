use crate::evidence::Finding;
use attestor_sandbox::api::{Account, Deed, Difference, Effect, Level, Outcome, Reason, Verdict};
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

/// A judgement whose deed is durable. It serialises as a line of `attestor check --json`.
///
/// Its texts quote tools and targets, so escape them before they go to a terminal or a page.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// The action's id.
    pub id: String,
    /// The deed's index in the log.
    pub deed: u64,
    pub verdict: Verdict,
    pub level: Level,
    pub required: Level,
    pub effect: Effect,
    pub summary: String,
    pub reasons: Vec<Reason>,
    #[serde(rename = "diff", serialize_with = "diff")]
    pub differences: Vec<Difference>,
    /// All that the change log shows, where one was read.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "counts")]
    pub observed: Option<Account>,
    /// What a person should do next.
    pub advice: Option<String>,
    /// Whether late evidence may still change it. For a deed that has been amended, whether that was so.
    pub pending: bool,
    /// The index of the action's first deed, if this is an amendment.
    pub amends: Option<u64>,
    pub outcome: Option<Outcome>,
    pub verb: String,
    pub target: String,
    /// When it was sealed, in RFC 3339.
    pub time: String,
    /// No violation is the connector's. It is known only as the deed is sealed.
    #[serde(skip)]
    pub(crate) only_checks_object: bool,
}

impl Checked {
    pub(crate) fn new(deed: Deed, finding: Finding) -> Self {
        Self {
            id: deed.id,
            deed: deed.index,
            verdict: deed.verdict,
            level: deed.level,
            required: deed.required,
            effect: deed.effect,
            summary: finding.summary,
            reasons: finding.reasons,
            differences: finding.differences,
            observed: finding.observed,
            advice: finding.advice,
            pending: deed.pending,
            amends: deed.amends,
            outcome: deed.outcome,
            verb: deed.verb,
            target: deed.target,
            time: deed.time,
            only_checks_object: false,
        }
    }
}

/// Values are written as JSON with every digit, and a missing one has no key.
fn diff<S: Serializer>(differences: &[Difference], serializer: S) -> Result<S::Ok, S::Error> {
    use attestor_json::Value;
    let line = |it: &Difference| {
        let names = [("subject", it.subject.as_ref()), ("field", Some(&it.field))]
            .map(|(key, name)| (key, name.map(|it| it.as_str().into())));
        // A connector may give text that is not JSON.
        let parse =
            |text: &String| attestor_json::parse(text).unwrap_or_else(|_| text.as_str().into());
        let values =
            [("before", &it.before), ("expected", &it.expected), ("observed", &it.observed)]
                .map(|(key, it)| (key, it.as_ref().map(parse)));
        Value::Object(
            names
                .into_iter()
                .chain(values)
                .filter_map(|(key, value)| Some((key.to_owned(), value?)))
                .collect(),
        )
    };
    let list = Value::Array(differences.iter().map(line).collect());
    RawValue::from_string(list.to_string()).map_err(S::Error::custom)?.serialize(serializer)
}

/// In the shape of a claim.
fn counts<S: Serializer>(account: &Option<Account>, serializer: S) -> Result<S::Ok, S::Error> {
    use serde_json::{Map, Value, json};
    let written = account.as_ref().map(|Account { changes, notifications }| {
        let tables = changes.iter().map(|it| {
            let counts = [("insert", it.inserted), ("update", it.updated), ("delete", it.deleted)];
            let counts = counts.into_iter().filter(|(_, count)| *count > 0).map(|(key, count)| (key, Value::from(count)));
            let flags = [("truncate", it.truncated), ("drop", it.dropped)].into_iter().filter(|(_, flag)| *flag);
            (it.table.clone(), counts.chain(flags.map(|(key, flag)| (key, flag.into()))).collect())
        });
        json!({"changes": tables.collect::<Map<_, _>>(), "notifications": notifications.iter().cloned().collect::<Value>()})
    });
    written.serialize(serializer)
}

use crate::Error;
use attestor_capabilities::Scrubber;
use attestor_capabilities::masking::{SecretNames, SharedMask, scrub};
use attestor_common::lock;
use attestor_json::{FieldError, Fields, Object, Value};
use attestor_sandbox::api::{self, Account, Outcome, TableChanges};
use attestor_sandbox::{Named, sha256_hex};
use jiff::Timestamp;
use std::sync::Arc;

pub const MAX_ACTION_BYTES: usize = 4 << 20;

/// For the fields that go into the public deed.
const MAX_NAME_BYTES: usize = 512;

const DECLARED: [&str; 3] = ["rationale", "authorityBasis", "proposedAction"];

/// What an agent did, and what the tool said of it.
#[derive(Clone)]
pub struct Action {
    /// What guests see. The id is empty until the action is given one.
    pub call: api::Action,
    /// The whole action, with one spelling for whatever has several.
    written: Arc<Object>,
    /// The keys that the service gave it, which may differ when it is sent again.
    filled: Vec<&'static str>,
    /// The name of the service's token that brought it.
    pub submitter: Option<String>,
    /// Whether it came through the service, whose own token has no name.
    pub is_submitted: bool,
    /// The id of the action that it takes back. Only an undo sets it.
    pub undoes: Option<String>,
    /// Whether it came without an id, so that nothing tells it from the same action given again.
    pub was_anonymous: bool,
    /// The server lists the tool with `readOnlyHint`.
    pub is_said_to_read: bool,
    pub mask: SharedMask,
    /// Its intent before secrets were taken out, if any were. It is never stored, since it would confirm a guess at them.
    secret_intent: Option<String>,
}

impl Action {
    /// Reads one action from JSON text.
    pub fn parse(json: &str) -> Result<Self, Error> {
        if json.len() > MAX_ACTION_BYTES {
            return Err(too_large(1));
        }
        let action = Self::from_evidence(json)?;
        if let Some(claim) = action.written.get("claim") {
            refuse_null_counts(claim, vec!["claim".to_owned()], json)?;
        }
        Ok(action)
    }

    /// An action grows a little when it is given an id, so one that was stored has no limit.
    pub fn from_evidence(json: &str) -> Result<Self, Error> {
        let value =
            attestor_json::parse(json).map_err(|error| Error::input(error.line, error.message))?;
        read(&value).map_err(|error| Error::input(line_of(json, &error.path), error.message))
    }

    pub fn id(&self) -> &str {
        &self.call.id
    }

    pub fn set_id(&mut self, id: String) {
        Arc::make_mut(&mut self.written).insert("id".to_owned(), id.as_str().into());
        (self.call.id, self.was_anonymous) = (id, true);
    }

    /// The same action with a claim, given as JSON text.
    pub fn with_claim(mut self, claim: &str) -> Result<Self, Error> {
        let value =
            attestor_json::parse(claim).map_err(|error| Error::input(error.line, error.message))?;
        refuse_null_counts(&value, Vec::new(), claim)?;
        let account = Fields::new(&value, Vec::new()).and_then(read_claim);
        self.call.claim = Some(
            account.map_err(|error| Error::input(line_of(claim, &error.path), error.message))?,
        );
        Arc::make_mut(&mut self.written).insert("claim".to_owned(), value);
        if self.to_json().len() > MAX_ACTION_BYTES { Err(too_large(1)) } else { Ok(self) }
    }

    /// The same action with the tool's answer, given as JSON text.
    pub fn with_report(&self, report: &str) -> Result<Self, Error> {
        let report = attestor_json::parse(report)
            .map_err(|error| Error::input(error.line, error.message))?;
        if report == Value::Null {
            return Err(Error::input(1, "a report is an object with an `outcome`, not null"));
        }
        let mut written = (*self.written).clone();
        written.insert("report".to_owned(), report);
        self.rewritten(written)
    }

    /// The same action without the tool's output.
    pub fn without_output(&self) -> Result<Self, Error> {
        let mut written = (*self.written).clone();
        if let Some(Value::Object(report)) = written.get_mut("report") {
            report.remove("output");
        }
        self.rewritten(written)
    }

    fn rewritten(&self, written: Object) -> Result<Self, Error> {
        Ok(Self {
            filled: self.filled.clone(),
            submitter: self.submitter.clone(),
            is_submitted: self.is_submitted,
            is_said_to_read: self.is_said_to_read,
            undoes: self.undoes.clone(),
            was_anonymous: self.was_anonymous,
            mask: Arc::clone(&self.mask),
            secret_intent: self.secret_intent.clone(),
            ..Self::from_evidence(&Value::Object(written).to_string())?
        })
    }

    /// Masks the values of secret names in the arguments and the output, and their echoes in the output.
    pub fn masked(self, names: &SecretNames) -> Result<Self, Error> {
        let (mut written, mut mask) = ((*self.written).clone(), lock(&self.mask));
        mask.names = names.clone();
        let output = self.call.report.as_ref().and_then(|report| report.output.as_deref());
        [self.call.arguments.as_str()]
            .into_iter()
            .chain(output)
            .for_each(|json| mask.go_past(json));
        written.get_mut("arguments").into_iter().for_each(|value| mask.json(value));
        if let Some(Value::Object(report)) = written.get_mut("report")
            && let Some(output) = report.get_mut("output")
        {
            let echoes = mask.echoes();
            mask.json(output);
            echoes.into_iter().for_each(|echoes| *output = scrub(output, &echoes));
        }
        drop(mask);
        if written == *self.written { Ok(self) } else { self.without_secrets(written) }
    }

    /// Whether its SQL, if it has any, is nothing but queries.
    pub fn only_selects(&self) -> bool {
        let arguments = self.written.get("arguments");
        let sql = ["sql", "query", "statement"].iter().find_map(|key| arguments?.text(key));
        sql.is_some_and(|sql| !sql.trim().is_empty() && attestor_pg_relay::only_selects(sql))
    }

    /// Takes out any credential that the tool or the agent echoed.
    pub fn scrubbed(self, scrubber: &Scrubber, target_is_known: bool) -> Result<Self, Error> {
        if !scrubber.finds(&self.to_json()) {
            return Ok(self);
        }
        let mut written = (*self.written).clone();
        let scrub_members = |members: &mut Object, kept: &[&str]| {
            for (_, value) in members.iter_mut().filter(|(key, _)| !kept.contains(&key.as_str())) {
                *value = scrub(value, scrubber);
            }
        };
        // What is kept comes from a closed set, and may equal a short password by chance.
        scrub_members(&mut written, &["at", "report", if target_is_known { "target" } else { "" }]);
        if let Some(Value::Object(report)) = written.get_mut("report") {
            scrub_members(report, &["outcome"]);
        }
        self.without_secrets(written)
    }

    fn without_secrets(&self, written: Object) -> Result<Self, Error> {
        Ok(Self { secret_intent: Some(self.intent_as_sent()), ..self.rewritten(written)? })
    }

    /// Gives it each of these that it lacks.
    pub fn filled(self, defaults: &[(&'static str, Option<String>)]) -> Result<Self, Error> {
        let (mut written, mut filled) = (Arc::unwrap_or_clone(self.written), Vec::new());
        for (key, default) in defaults {
            if !written.contains_key(*key) {
                written
                    .extend(default.clone().map(|text| ((*key).to_owned(), Value::String(text))));
                filled.push(*key);
            }
        }
        let action =
            read(&Value::Object(written)).map_err(|error| Error::input(1, error.message))?;
        Ok(Self { filled, ..action })
    }

    pub fn to_json(&self) -> String {
        Value::Object((*self.written).clone()).to_string()
    }

    pub fn repeats(&self, earlier: &Self) -> bool {
        let was_sent = |(key, _): &(&String, &Value)| !self.filled.contains(&key.as_str());
        self.written.iter().filter(was_sent).eq(earlier.written.iter().filter(was_sent))
            && (self.submitter.is_none() || self.submitter == earlier.submitter)
    }

    /// The same for two actions that mean to do the same thing.
    pub fn intent(&self) -> String {
        let arguments = self.written.get("arguments").map(Value::canonical).unwrap_or_default();
        sha256_hex(format!("{}\0{arguments}", self.call.verb))
    }

    /// Also tells apart two actions that differ only in a secret.
    pub(crate) fn intent_as_sent(&self) -> String {
        self.secret_intent.clone().unwrap_or_else(|| self.intent())
    }
}

pub fn too_large(line: usize) -> Error {
    Error::input(
        line,
        format!("the action is larger than the limit of {} MiB", MAX_ACTION_BYTES >> 20),
    )
}

fn read(value: &Value) -> Result<Action, FieldError> {
    let keys = [
        ["id", "verb", "target", "arguments", "actor", "trace", "at", "report", "claim"].as_slice(),
        &DECLARED,
    ];
    let fields = Fields::new(value, Vec::new())?.only(&keys.concat())?;
    let mut written = present(&fields);
    for key in DECLARED {
        fields.text(key)?;
    }
    let arguments = fields.read("arguments", "an object or a list", |value| {
        matches!(value, Value::Object(_) | Value::Array(_)).then_some(value)
    })?;
    let arguments = written
        .entry("arguments".to_owned())
        .or_insert(arguments.cloned().unwrap_or(Value::Object(Object::new())))
        .to_string();
    let at = fields.read(
        "at",
        r#"a time with its offset, such as "2027-01-05T10:00:00Z""#,
        |value| value.as_str()?.trim().parse::<Timestamp>().ok(),
    )?;
    let report = fields.object("report")?.map(read_report).transpose()?;
    let call = api::Action {
        id: name(&fields, "id")?.unwrap_or_default(),
        verb: fields.required("verb", name(&fields, "verb")?)?,
        target: fields.required("target", name(&fields, "target")?)?,
        arguments,
        actor: name(&fields, "actor")?,
        trace: name(&fields, "trace")?,
        at: at.map(Timestamp::as_millisecond),
        report: report.as_ref().map(|(report, _)| report.clone()),
        claim: fields.object("claim")?.map(read_claim).transpose()?,
    };
    if call.id.is_empty() {
        written.remove("id");
    } else {
        written.insert("id".to_owned(), call.id.as_str().into());
    }
    written.extend(at.map(|at| ("at".to_owned(), Value::String(at.to_string()))));
    written.extend(report.map(|(_, report)| ("report".to_owned(), Value::Object(report))));
    Ok(Action {
        call,
        written: Arc::new(written),
        filled: Vec::new(),
        submitter: None,
        is_submitted: false,
        is_said_to_read: false,
        undoes: None,
        was_anonymous: false,
        secret_intent: None,
        mask: Arc::default(),
    })
}

/// The members that are not null.
fn present(fields: &Fields) -> Object {
    fields.keys().filter_map(|key| Some((key.to_owned(), fields.get(key)?.clone()))).collect()
}

/// A blank one counts as absent, as a spreadsheet's empty cell does.
fn name(fields: &Fields, key: &str) -> Result<Option<String>, FieldError> {
    let name = fields.read(key, "a string", |value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.canonical()),
        _ => None,
    })?;
    match name {
        Some(name) if name.len() > MAX_NAME_BYTES => Err(fields
            .error(key, format!("`{key}` is longer than the limit of {MAX_NAME_BYTES} bytes"))),
        Some(name) if name.contains('\0') => {
            Err(fields.error(key, format!("`{key}` holds a zero byte")))
        }
        name => Ok(name.filter(|name| !name.trim().is_empty())),
    }
}

fn read_report(fields: Fields) -> Result<(api::Report, Object), FieldError> {
    let fields = fields.only(&["outcome", "source", "output", "outputSchema"])?;
    let outcome: Outcome = fields.required("outcome", fields.choice("outcome", Outcome::NAMES)?)?;
    let mut written = present(&fields);
    written.insert("outcome".to_owned(), outcome.name().into());
    // Here null is a value: a tool may answer with it.
    if fields.keys().any(|key| key == "output") {
        written.entry("output".to_owned()).or_insert(Value::Null);
    }
    let report = api::Report {
        outcome,
        source: fields.text("source")?.map(str::to_owned),
        output: written.get("output").map(Value::to_string),
        output_schema: fields.get("outputSchema").map(Value::to_string),
    };
    Ok((report, written))
}

fn read_claim(fields: Fields) -> Result<Account, FieldError> {
    let fields = fields.only(&["changes", "notifications"])?;
    let table = |(table, counts): (&str, Fields)| {
        let counts = counts.only(&["insert", "update", "delete", "truncate", "drop"])?;
        let count = |key| counts.count(key).map(Option::unwrap_or_default);
        Ok(TableChanges {
            table: table.to_owned(),
            inserted: count("insert")?,
            updated: count("update")?,
            deleted: count("delete")?,
            truncated: counts.flag("truncate")?.unwrap_or_default(),
            dropped: counts.flag("drop")?.unwrap_or_default(),
        })
    };
    let mut notifications = Vec::new();
    if let Some(channels) = fields.object("notifications")? {
        for channel in channels.keys() {
            notifications.push((channel.to_owned(), channels.count(channel)?.unwrap_or_default()));
        }
    }
    let changes =
        fields.named_objects("changes")?.into_iter().map(table).collect::<Result<_, _>>()?;
    Ok(Account { changes, notifications })
}

/// A null would be read as zero, and usually means that the caller did not know the count.
fn refuse_null_counts(value: &Value, path: Vec<String>, json: &str) -> Result<(), Error> {
    for (key, member) in value.as_object().into_iter().flatten() {
        let below = [path.as_slice(), std::slice::from_ref(key)].concat();
        if *member == Value::Null && path.iter().any(|key| key != "claim") {
            let message = format!(
                "`{}` is null; give the count, or leave it out if it is none",
                below.join(".")
            );
            return Err(Error::input(line_of(json, &below), message));
        }
        refuse_null_counts(member, below, json)?;
    }
    Ok(())
}

/// The line where the keys of `path` are first found in turn. For a missing key, its parent's.
fn line_of(json: &str, path: &[String]) -> usize {
    let offset = path.iter().fold(0, |from, key| {
        let found =
            json.get(from..).and_then(|rest| rest.find(&Value::from(key.as_str()).to_string()));
        from + found.unwrap_or(0)
    });
    json.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

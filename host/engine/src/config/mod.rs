//! `attestor.toml`. Reading it touches nothing else: components and variables wait until they are used.

mod plugin;
mod requirement;
mod rule;
mod service;
mod source;
mod target;

pub(crate) use plugin::{CheckConfig, Plugin};
pub(crate) use requirement::Requirement;
pub(crate) use rule::Rule;
use service::{LedgerConfig, ServiceConfig};
pub(crate) use source::Source;
pub(crate) use target::{Login, Setting, Target};

use crate::{Error, ErrorKind, input, user_folders};
use attestor_json::{FieldError, Fields, Value, nearest};
use attestor_ledger::{KeySource, Place, Shared};
use attestor_sandbox::Transport;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Targets, the rules for their verbs, and where the ledger is.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) source: Source,
    pub(crate) targets: BTreeMap<String, Target>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) checks: BTreeMap<String, CheckConfig>,
    pub(crate) requirements: Vec<Requirement>,
    /// The names whose waivers count.
    pub(crate) approvers: Vec<String>,
    pub(crate) ledger: LedgerConfig,
    pub(crate) service: ServiceConfig,
    revision: Option<String>,
    key_folder: Option<PathBuf>,
    variables: Variables,
    pub(crate) transports: Transports,
}

/// Values that stand in for environment variables.
#[derive(Clone, Default)]
struct Variables(BTreeMap<String, String>);

impl std::fmt::Debug for Variables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// By target.
#[derive(Clone, Default)]
pub(crate) struct Transports(pub BTreeMap<String, Arc<dyn Transport>>);

impl std::fmt::Debug for Transports {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Config {
    /// Reads a file. State is kept beside it.
    pub fn load(file: &Path) -> Result<Self, Error> {
        let text = File::open(file).and_then(|opened| input::read_text(opened, MAX_FILE_BYTES));
        Self::parse(
            &text.map_err(|error| {
                Error::new(ErrorKind::Config, format!("{}: {error}", file.display()))
            })?,
            file,
        )
    }

    /// Reads `text` as if it were in `file`, which need not exist. State is kept beside that.
    pub fn parse(text: &str, file: &Path) -> Result<Self, Error> {
        let source = Source { file: file.to_owned(), text: text.to_owned() };
        Self::read(&source.value()?, &source).map_err(|error| source.error(&error))
    }

    /// Keeps the private key in `folder`, and not in the user's configuration folder.
    pub fn with_key_folder(self, folder: PathBuf) -> Self {
        Self { key_folder: Some(folder), ..self }
    }

    /// Gives a `*_env` variable its value, in place of the environment's.
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.0.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Has `transport` carry a target's requests, in place of Attestor's own client. The target then needs no `url`,
    /// and the transport adds any credential itself. It is still given only the requests that the target's grants allow.
    pub fn with_transport(
        mut self,
        target: &str,
        transport: impl Transport + 'static,
    ) -> Result<Self, Error> {
        if !self.targets.contains_key(target) {
            return Err(Error::new(ErrorKind::Config, self.no_such_target(target)));
        }
        self.transports.0.insert(target.to_owned(), Arc::new(transport));
        Ok(self)
    }

    /// Trimmed, since a secret that was read from a file usually ends in a line break.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let value = self.variables.0.get(name).cloned().or_else(|| std::env::var(name).ok())?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The variables that hold a credential or the ledger's key.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = &String> {
        let own = self
            .ledger
            .key_env
            .iter()
            .chain(&self.ledger.url_env)
            .chain(self.service.secret_variables());
        self.targets.values().flat_map(Target::secret_variables).chain(own)
    }

    /// Makes `name` a target with no connector, unless it is one already.
    pub(crate) fn with_target(mut self, name: &str) -> Result<Self, Error> {
        let bare =
            Fields::new(&Value::Object(Default::default()), Vec::new()).and_then(Target::read);
        let bare = bare.map_err(|error| self.source.error(&error))?;
        self.targets.entry(name.to_owned()).or_insert(bare);
        Ok(self)
    }

    pub(crate) fn no_such_target(&self, name: &str) -> String {
        no_such("target", name, self.targets.keys().map(String::as_str))
    }

    fn read(value: &Value, source: &Source) -> Result<Self, FieldError> {
        let top = Fields::new(value, Vec::new())?.only(&[
            "targets",
            "rules",
            "checks",
            "ledger",
            "serve",
            "revision",
            "requirements",
            "approvers",
        ])?;
        let mut config = Self {
            source: source.clone(),
            targets: named(&top, "targets", Target::read)?,
            rules: Vec::new(),
            requirements: Requirement::read_all(&top)?,
            approvers: top.texts("approvers")?.into_iter().map(str::to_owned).collect(),
            checks: named(&top, "checks", CheckConfig::read)?,
            ledger: LedgerConfig::read(&top)?,
            service: ServiceConfig::read(&top)?,
            revision: top.text("revision")?.map(str::to_owned),
            key_folder: None,
            variables: Variables::default(),
            transports: Transports::default(),
        };
        if matches!(top.get("rules"), Some(Value::Object(_))) {
            return Err(top.error("rules", "each rule starts with `[[rules]]`, in double brackets"));
        }
        for fields in top.objects("rules")? {
            let rule = Rule::read(fields, &config)?;
            config.rules.push(rule);
        }
        Ok(config)
    }

    pub(crate) fn state_folder(&self) -> PathBuf {
        self.source.beside(".attestor")
    }

    /// Holds the token that `serve` makes where none is configured.
    pub(crate) fn token_file(&self) -> PathBuf {
        self.state_folder().join("token")
    }

    pub(crate) fn stored_token(&self) -> Option<String> {
        let text =
            File::open(self.token_file()).and_then(|it| input::read_text(it, MAX_FILE_BYTES));
        Some(text.ok()?.trim().to_owned()).filter(|it| !it.is_empty())
    }

    pub(crate) fn ledger_place(&self) -> Result<Place, Error> {
        let shared = |name: &String| {
            let at = ["ledger", "url_env"];
            let address = attestor_postgres::Address::parse(&self.required_variable(name, &at)?)
                .map_err(|error| self.source.refuse(&at, error))?;
            Ok::<_, Error>(Shared { address, schema: self.ledger.schema.clone() })
        };
        Ok(Place {
            folder: self.state_folder(),
            shared: self.ledger.url_env.as_ref().map(shared).transpose()?,
        })
    }

    pub(crate) fn rule_for(&self, target: &str, verb: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.matches(target, verb))
    }

    pub(crate) fn revision(&self) -> Option<String> {
        self.variable("ATTESTOR_REVISION").or_else(|| self.revision.clone())
    }

    pub(crate) fn key_source(&self) -> Result<KeySource, Error> {
        if let Some(name) = &self.ledger.key_env {
            return self.required_variable(name, &["ledger", "key_env"]).map(KeySource::Given);
        }
        let homeless = || {
            Error::new(
                ErrorKind::Config,
                "there is no home folder to keep the key in; set `[ledger] key_env`",
            )
        };
        self.key_folder
            .clone()
            .or_else(user_folders::keys)
            .map(KeySource::Folder)
            .ok_or_else(homeless)
    }

    /// The value of the variable `name`, which the configuration names at `path`.
    pub(crate) fn required_variable(&self, name: &str, path: &[&str]) -> Result<String, Error> {
        self.variable(name).ok_or_else(|| {
            // Tokens are long and of mixed case, and one may have been pasted in place of its variable.
            let may_be_secret = name.len() >= 20 && name.contains(|it: char| it.is_ascii_lowercase()) && name.contains(|it: char| it.is_ascii_digit() || it.is_ascii_uppercase());
            self.source.refuse(path, match may_be_secret {
                true => "no environment variable has this name; give the variable's name, not its value".to_owned(),
                false => format!("the environment variable {name} is not set"),
            })
        })
    }
}

/// The value is not quoted back, in case it is the secret itself.
fn variable_name(fields: &Fields, key: &str) -> Result<Option<String>, FieldError> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    match fields.text(key)? {
        Some(name) if !is_name(name) => Err(fields.error(
            key,
            format!("`{key}` takes the name of an environment variable, such as \"API_TOKEN\""),
        )),
        name => Ok(name.map(str::to_owned)),
    }
}

fn named<T>(
    top: &Fields,
    key: &str,
    read: fn(Fields) -> Result<T, FieldError>,
) -> Result<BTreeMap<String, T>, FieldError> {
    top.named_objects(key)?
        .into_iter()
        .map(|(name, fields)| Ok((name.to_owned(), read(fields)?)))
        .collect()
}

/// Settings for a connector that may also stand beside `with`, since they bound an action.
pub(crate) const BOUNDS: &[&str] = &["max_rows", "also", "auto_columns"];

/// A `with` table as JSON text.
fn settings(fields: &Fields) -> Result<Option<String>, FieldError> {
    settings_of(fields, Some("with"), BOUNDS)
}

/// The members of the table that `inside` names, if it names one, and the keys `beside` it.
fn settings_of(
    fields: &Fields,
    inside: Option<&str>,
    beside: &[&str],
) -> Result<Option<String>, FieldError> {
    let mut members = None;
    if let Some(key) = inside {
        members = fields.object(key)?.and(fields.get(key)).and_then(Value::as_object).cloned();
    }
    for (key, value) in beside.iter().filter_map(|key| Some((*key, fields.get(key)?))) {
        if members.get_or_insert_default().insert(key.to_owned(), value.clone()).is_some() {
            return Err(fields.error(key, format!("`{key}` is given here and in `with`")));
        }
    }
    Ok(members.map(|members| Value::Object(members).to_string()))
}

/// Says that there is no such thing, and which one may be meant.
fn no_such<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let hint = nearest(name, known).map(|near| format!("; did you mean `{near}`?"));
    format!("there is no {what} `{name}`{}", hint.unwrap_or_default())
}

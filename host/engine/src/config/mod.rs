//! `attestor.toml`. Reading it touches nothing else: components and variables wait until they are used.

mod guard;
mod plugin;
mod requirement;
mod rule;
mod service;
mod source;
mod target;

use crate::evidence::Rule;
use crate::{Error, files, user_folders};
use attestor_capabilities::{Capability, Variables};
use attestor_json::{FieldError, Fields, Value, nearest};
use attestor_ledger::{KeySource, Place, Shared};
use attestor_sandbox::Transport;
pub use guard::GuardMode;
pub use plugin::{CheckConfig, Plugin, PluginFile};
pub use requirement::Requirement;
pub use service::{LedgerConfig, Right, ServiceConfig, WebhookConfig};
pub use source::Source;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
pub use target::Target;

pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Targets, the rules for their verbs, and where the ledger is.
#[derive(Clone)]
pub struct Config {
    pub source: Source,
    pub targets: BTreeMap<String, Target>,
    pub rules: Vec<Rule>,
    pub checks: BTreeMap<String, CheckConfig>,
    pub requirements: Vec<Requirement>,
    /// The names whose waivers count.
    pub approvers: Vec<String>,
    pub ledger: LedgerConfig,
    pub service: ServiceConfig,
    revision: Option<String>,
    guard: Option<GuardMode>,
    key_folder: Option<PathBuf>,
    pub variables: Variables,
}

impl Config {
    pub fn load(file: &Path) -> Result<Self, Error> {
        let text = files::read(file, MAX_FILE_BYTES);
        Self::parse(
            &text.map_err(|error| Error::config(format!("{}: {error}", file.display())))?,
            file,
        )
    }

    pub fn parse(text: &str, file: &Path) -> Result<Self, Error> {
        let source = Source { file: file.to_owned(), text: text.to_owned() };
        Self::read(&source.value()?, &source).map_err(|error| source.error(&error))
    }

    pub fn with_key_folder(self, folder: PathBuf) -> Self {
        Self { key_folder: Some(folder), ..self }
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.0.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn with_transport(
        mut self,
        target: &str,
        transport: Arc<dyn Transport>,
    ) -> Result<Self, Error> {
        let unknown = Error::config(self.no_such_target(target));
        self.targets.get_mut(target).ok_or(unknown)?.capabilities.http.transport = Some(transport);
        Ok(self)
    }

    /// The variables that hold a credential or the ledger's key.
    pub fn secret_variables(&self) -> impl Iterator<Item = &String> {
        let own = self
            .ledger
            .key_env
            .iter()
            .chain(&self.ledger.url_env)
            .chain(self.service.secret_variables());
        self.targets
            .values()
            .flat_map(|target| target.capabilities.all())
            .flat_map(Capability::secret_variables)
            .chain(own)
    }

    /// Makes `name` a target with no connector, unless it is one already.
    pub fn with_target(mut self, name: &str) -> Result<Self, Error> {
        let bare =
            Fields::new(&Value::Object(Default::default()), Vec::new()).and_then(Target::read);
        let bare = bare.map_err(|error| self.source.error(&error))?;
        self.targets.entry(name.to_owned()).or_insert(bare);
        Ok(self)
    }

    pub fn no_such_target(&self, name: &str) -> String {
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
            guard: None,
            key_folder: None,
            variables: Variables::default(),
        };
        if matches!(top.get("rules"), Some(Value::Object(_))) {
            return Err(top.error("rules", "each rule starts with `[[rules]]`, in double brackets"));
        }
        let mut ids = HashSet::new();
        for fields in top.objects("rules")? {
            let rule = Rule::read(fields, &config, &mut ids)?;
            config.rules.push(rule);
        }
        Ok(config)
    }

    pub fn state_folder(&self) -> PathBuf {
        self.source.beside(".attestor")
    }

    /// Holds the token that `serve` makes where none is configured.
    pub fn token_file(&self) -> PathBuf {
        self.state_folder().join("token")
    }

    /// Holds the password that `guard --listen` makes where none is configured.
    pub fn relay_password_file(&self) -> PathBuf {
        self.state_folder().join("relay-password")
    }

    /// Holds the secret that signs alerts where none is configured.
    pub fn webhook_secret_file(&self) -> PathBuf {
        self.state_folder().join("webhook-secret")
    }

    /// Those of these three that have been made.
    pub fn stored_secrets(&self) -> impl Iterator<Item = String> {
        let all = [self.token_file(), self.relay_password_file(), self.webhook_secret_file()];
        let texts = all.into_iter().filter_map(|file| files::read(&file, MAX_FILE_BYTES).ok());
        texts.map(|text| text.trim().to_owned())
    }

    pub fn ledger_place(&self) -> Result<Place, Error> {
        let shared = |name: &String| {
            let at = ["ledger", "url_env"];
            let address = attestor_pg_wire::Address::parse(&self.required_variable(name, &at)?)
                .map_err(|error| self.source.refuse(&at, error))?;
            Ok::<_, Error>(Shared { address, schema: self.ledger.schema.clone() })
        };
        Ok(Place {
            folder: self.state_folder(),
            shared: self.ledger.url_env.as_ref().map(shared).transpose()?,
        })
    }

    pub fn rule_for(&self, target: &str, verb: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.matches(target, verb))
    }

    pub fn revision(&self) -> Option<String> {
        self.variables.get("ATTESTOR_REVISION").or_else(|| self.revision.clone())
    }

    pub fn login_folder(&self) -> Option<PathBuf> {
        Some(self.key_folder.clone().or_else(user_folders::keys)?.join("logins"))
    }

    pub fn key_source(&self) -> Result<KeySource, Error> {
        if let Some(name) = &self.ledger.key_env {
            return self.required_variable(name, &["ledger", "key_env"]).map(KeySource::Text);
        }
        let homeless =
            || Error::config("there is no home folder to keep the key in; set `[ledger] key_env`");
        self.key_folder
            .clone()
            .or_else(user_folders::keys)
            .map(KeySource::Folder)
            .ok_or_else(homeless)
    }

    /// The value of the variable `name`, which the configuration names at `path`.
    pub fn required_variable(&self, name: &str, path: &[&str]) -> Result<String, Error> {
        self.variables.require(name, "").map_err(|error| self.source.refuse(path, error.message))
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
pub const BOUNDS: &[&str] = &["max_rows", "also", "auto_columns"];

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

use super::{Plugin, settings, variable_name};
use crate::masking::SecretNames;
use attestor_http::{BaseUrl, Policy};
use attestor_json::{FieldError, Fields};
use attestor_sandbox::api::{Description, Level};
use attestor_sandbox::{Limits, Named};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

const KEYS: &[&str] = &[
    "connector",
    "sha256",
    "url",
    "url_env",
    "token_env",
    "token_header",
    "username",
    "username_env",
    "password_env",
    "headers",
    "ca_file",
    "read_paths",
    "graphql",
    "folder",
    "timeout",
    "with",
    "log_url_env",
    "slot",
    "l2_timeout",
    "slot_timeout",
    "relay",
    "relay_password_env",
    "late_window",
];

/// These need no connector.
const OWN_KEYS: &[&str] = &["verify", "limits", "secret_columns", "not_secret", "keep_results"];

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

const DEFAULT_L2_TIMEOUT: Duration = Duration::from_secs(30);

const DEFAULT_SLOT_TIMEOUT: Duration = Duration::from_secs(2);

const DEFAULT_LATE_WINDOW: Duration = Duration::from_secs(60);

/// `[targets.NAME]`.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub connector: Option<Plugin>,
    pub url: Option<Setting>,
    pub login: Option<Login>,
    pub headers: Vec<(String, String)>,
    pub ca_file: Option<PathBuf>,
    pub policy: Policy,
    pub folder: Option<PathBuf>,
    pub timeout: Duration,
    pub verify: Option<Level>,
    pub limits: Limits,
    pub with: Option<String>,
    pub log_url_env: Option<String>,
    pub slot: Option<String>,
    pub l2_timeout: Duration,
    pub slot_timeout: Duration,
    /// Where `serve` keeps a relay open.
    pub relay: Option<SocketAddr>,
    pub relay_password_env: Option<String>,
    pub late_window: Duration,
    pub secret_names: SecretNames,
    /// Whether the results of read-only calls are kept as evidence.
    pub keep_results: bool,
}

/// A value that is written out, or the name of the variable that holds it.
#[derive(Clone, Debug)]
pub(crate) enum Setting {
    Written(String),
    Variable(String),
}

impl Setting {
    pub fn variable(&self) -> Option<&String> {
        if let Self::Variable(name) = self { Some(name) } else { None }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Login {
    Token { token_env: String, header: Option<String> },
    Basic { username: Setting, password_env: Option<String> },
}

impl Target {
    pub fn secret_variables(&self) -> impl Iterator<Item = &String> {
        let (user, secret) = match &self.login {
            Some(Login::Token { token_env, .. }) => (None, Some(token_env)),
            Some(Login::Basic { username, password_env }) => {
                (Some(username), password_env.as_ref())
            }
            None => (None, None),
        };
        let settings = self.url.iter().chain(user).filter_map(Setting::variable);
        settings.chain(secret).chain(&self.log_url_env).chain(&self.relay_password_env)
    }

    /// A connector from a file never chooses where the target's credential goes.
    pub fn url_for(&self, connector: &Description) -> Option<Setting> {
        let usual = connector
            .usual_url
            .clone()
            .filter(|_| matches!(self.connector, Some(Plugin::Bundled { .. })));
        self.url.clone().or(usual.map(Setting::Written))
    }

    pub(super) fn read(fields: Fields) -> Result<Self, FieldError> {
        let fields = fields.only(&[KEYS, OWN_KEYS, super::BOUNDS].concat())?;
        let names = |key| Ok(fields.texts(key)?.into_iter().map(str::to_owned).collect());
        let target = Self {
            secret_names: SecretNames {
                listed: names("secret_columns")?,
                exempt: names("not_secret")?,
            },
            keep_results: fields.flag("keep_results")?.unwrap_or(false),
            connector: Plugin::connector(&fields)?,
            url: setting(&fields, "url")?,
            login: login(&fields)?,
            headers: headers(&fields)?,
            ca_file: fields.text("ca_file")?.map(PathBuf::from),
            policy: Policy {
                read_paths: fields.texts("read_paths")?.into_iter().map(str::to_owned).collect(),
                graphql: fields.read(
                    "graphql",
                    "a path below the target's URL, such as \"/graphql\"",
                    |it| it.as_str().filter(|it| it.starts_with('/')).map(str::to_owned),
                )?,
            },
            folder: fields.text("folder")?.map(PathBuf::from),
            timeout: fields.duration("timeout")?.unwrap_or(DEFAULT_TIMEOUT),
            verify: fields.choice("verify", Level::NAMES)?,
            limits: fields.object("limits")?.map(limits).transpose()?.unwrap_or_default(),
            with: settings(&fields)?,
            log_url_env: variable_name(&fields, "log_url_env")?,
            slot: fields.read(
                "slot",
                "up to 63 lower-case letters, digits and underscores",
                |value| {
                    let is_name = |name: &&str| {
                        (1..64).contains(&name.len())
                            && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'))
                    };
                    value.as_str().filter(is_name).map(str::to_owned)
                },
            )?,
            l2_timeout: fields.duration("l2_timeout")?.unwrap_or(DEFAULT_L2_TIMEOUT),
            slot_timeout: fields.duration("slot_timeout")?.unwrap_or(DEFAULT_SLOT_TIMEOUT),
            relay: fields.read(
                "relay",
                r#"an address on loopback, such as "127.0.0.1:6432""#,
                |it| it.as_str()?.parse().ok().filter(|it: &SocketAddr| it.ip().is_loopback()),
            )?,
            relay_password_env: variable_name(&fields, "relay_password_env")?,
            late_window: fields.duration("late_window")?.unwrap_or(DEFAULT_LATE_WINDOW),
        };
        if let Some(Setting::Written(url)) = &target.url {
            check_written_url(url).map_err(|message| fields.error("url", message))?;
        }
        // Otherwise a forgotten line would quietly lower the target to the tool's own word.
        if target.connector.is_none()
            && let Some(key) = fields.keys().find(|key| !OWN_KEYS.contains(key))
        {
            return Err(fields.error(
                key,
                format!("`{key}` is for a connector; add `connector = \"rest\"` to the target"),
            ));
        }
        Ok(target)
    }
}

fn check_written_url(url: &str) -> Result<(), String> {
    let has_keywords = url.split("://").next().is_some_and(|start| start.contains('='));
    if !url.trim().starts_with("postgres") && !has_keywords {
        return BaseUrl::parse(url).map(drop).map_err(|error| error.to_string());
    }
    match attestor_postgres::Address::parse(url).map_err(|error| error.to_string())?.has_password()
    {
        true => Err("a URL with a password comes from a variable: use `url_env`".to_owned()),
        false => Ok(()),
    }
}

/// Reads `key` or `key_env`.
pub(super) fn setting(fields: &Fields, key: &str) -> Result<Option<Setting>, FieldError> {
    match (fields.text(key)?, variable_name(fields, &format!("{key}_env"))?) {
        (Some(_), Some(_)) => {
            Err(fields.error(key, format!("give `{key}` or `{key}_env`, not both")))
        }
        (written, variable) => Ok(written
            .map(|it| Setting::Written(it.to_owned()))
            .or(variable.map(Setting::Variable))),
    }
}

fn login(fields: &Fields) -> Result<Option<Login>, FieldError> {
    let header = fields.text("token_header")?.map(str::to_owned);
    let token = (variable_name(fields, "token_env")?, header);
    match (token, (setting(fields, "username")?, variable_name(fields, "password_env")?)) {
        ((None, None), (None, None)) => Ok(None),
        ((Some(token_env), header), (None, None)) => Ok(Some(Login::Token { token_env, header })),
        ((None, None), (Some(username), password_env)) => {
            Ok(Some(Login::Basic { username, password_env }))
        }
        ((None, Some(_)), _) => {
            Err(fields.error("token_header", "`token_header` needs `token_env`"))
        }
        ((None, None), _) => {
            Err(fields.error("password_env", "`password_env` needs `username` or `username_env`"))
        }
        ((Some(_), _), _) => {
            Err(fields.error("token_env", "give a token, or a user and password, not both"))
        }
    }
}

fn headers(fields: &Fields) -> Result<Vec<(String, String)>, FieldError> {
    let Some(headers) = fields.object("headers")? else {
        return Ok(Vec::new());
    };
    let header = |name: &str| {
        if ["authorization", "cookie", "x-api-key", "api-key"]
            .contains(&name.to_ascii_lowercase().as_str())
        {
            return Err(headers.error(name, format!("a secret comes from a variable: use `token_env` with `token_header = \"{name}\"`")));
        }
        Ok((name.to_owned(), headers.required(name, headers.text(name)?)?.to_owned()))
    };
    headers.keys().map(header).collect()
}

fn limits(fields: Fields) -> Result<Limits, FieldError> {
    let fields = fields.only(&["fuel", "memory_mib", "time", "exchanges"])?;
    let default = Limits::default();
    Ok(Limits {
        fuel: fields.count("fuel")?.unwrap_or(default.fuel),
        memory_mib: fields.count("memory_mib")?.unwrap_or(default.memory_mib),
        time_ms: fields.duration("time")?.map_or(default.time_ms, |time| time.as_millis() as u64),
        exchanges: fields.count("exchanges")?.unwrap_or(default.exchanges),
    })
}

//! `[serve]` and `[ledger]`.

use attestor_capabilities::{Setting, variable_name};
use attestor_json::{FieldError, Fields, Value};
use std::time::Duration;

#[derive(Clone)]
pub struct ServiceConfig {
    pub tokens: Vec<TokenConfig>,
    /// Whether callers need no token.
    pub is_open: bool,
    pub hosts: Vec<String>,
    pub webhook: Option<WebhookConfig>,
    /// Where people reach the page, for the links in alerts.
    pub public_url: Option<String>,
    pub workers: usize,
    pub queue: usize,
    pub timeout: Duration,
}

#[derive(Clone)]
pub struct WebhookConfig {
    pub url: Setting,
    pub secret_env: Option<String>,
    pub is_for_slack: bool,
    pub has_private_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Submit,
    Read,
    Evidence,
    Approve,
}

impl Right {
    pub const NAMES: [(&str, Self); 4] = [
        ("submit", Self::Submit),
        ("read", Self::Read),
        ("evidence", Self::Evidence),
        ("approve", Self::Approve),
    ];
}

#[derive(Clone)]
pub struct TokenConfig {
    pub name: String,
    pub token_env: String,
    pub rights: Vec<Right>,
}

#[derive(Clone)]
pub struct LedgerConfig {
    pub key_env: Option<String>,
    pub url_env: Option<String>,
    pub schema: String,
}

/// An empty table where there is none.
fn table<'a>(top: &Fields<'a>, key: &str) -> Result<Fields<'a>, FieldError> {
    static EMPTY: Value = Value::Object(attestor_json::Object::new());
    top.object(key)?.map_or_else(|| Fields::new(&EMPTY, Vec::new()), Ok)
}

impl ServiceConfig {
    pub(super) fn read(top: &Fields) -> Result<Self, FieldError> {
        let fields = table(top, "serve")?.only(&[
            "tokens",
            "open",
            "hosts",
            "webhook_url",
            "webhook_url_env",
            "webhook_secret_env",
            "webhook_format",
            "webhook_private",
            "public_url",
            "workers",
            "queue",
            "timeout",
        ])?;
        let amount = |key, most: usize| {
            fields.read(key, &format!("a number from 1 to {most}"), |value| {
                value.as_u64()?.try_into().ok().filter(|amount| (1..=most).contains(amount))
            })
        };
        let is_open = fields.flag("open")?.unwrap_or(false);
        if is_open && fields.get("tokens").is_some() {
            return Err(fields.error("open", "give `open = true` or `tokens`, not both"));
        }
        Ok(Self {
            is_open,
            tokens: fields
                .named_objects("tokens")?
                .into_iter()
                .map(TokenConfig::read)
                .collect::<Result<_, _>>()?,
            hosts: fields.texts("hosts")?.into_iter().map(str::to_owned).collect(),
            webhook: WebhookConfig::read(&fields)?,
            public_url: fields.read(
                "public_url",
                r#"a URL such as "https://attestor.example""#,
                |value| {
                    let url = value.as_str()?.trim().trim_end_matches('/');
                    let is_plain =
                        !url.contains(|it: char| it.is_whitespace() || "<>|#".contains(it));
                    (is_plain && (url.starts_with("http://") || url.starts_with("https://")))
                        .then(|| url.to_owned())
                },
            )?,
            workers: amount("workers", attestor_sandbox::MAX_RUNS_AT_ONCE as usize)?.unwrap_or(16),
            queue: amount("queue", 4096)?.unwrap_or(256),
            timeout: fields.duration("timeout")?.unwrap_or(Duration::from_secs(120)),
        })
    }

    pub fn secret_variables(&self) -> impl Iterator<Item = &String> {
        self.tokens.iter().map(|token| &token.token_env).chain(
            self.webhook.iter().flat_map(|it| it.url.variable().into_iter().chain(&it.secret_env)),
        )
    }
}

impl WebhookConfig {
    fn read(fields: &Fields) -> Result<Option<Self>, FieldError> {
        let Some(url) = Setting::read(fields, "webhook_url")? else {
            let stray = fields.keys().find(|key| key.starts_with("webhook_"));
            return stray.map_or(Ok(None), |key| {
                Err(fields.error(key, format!("`{key}` needs `webhook_url` or `webhook_url_env`")))
            });
        };
        Ok(Some(Self {
            url,
            secret_env: variable_name(fields, "webhook_secret_env")?,
            is_for_slack: fields
                .choice("webhook_format", &[("json", false), ("slack", true)])?
                .unwrap_or(false),
            has_private_text: fields.flag("webhook_private")?.unwrap_or(false),
        }))
    }
}

impl TokenConfig {
    fn read((name, fields): (&str, Fields)) -> Result<Self, FieldError> {
        let fields = fields.only(&["token_env", "rights"])?;
        let right = |value: &Value| {
            Right::NAMES
                .into_iter()
                .find(|(name, _)| value.as_str() == Some(name))
                .map(|(_, right)| right)
        };
        let rights = fields.read(
            "rights",
            r#"a list of "submit", "read", "evidence" and "approve""#,
            |value| value.as_array()?.iter().map(right).collect(),
        )?;
        Ok(Self {
            name: name.to_owned(),
            token_env: fields.required("token_env", variable_name(&fields, "token_env")?)?,
            rights: fields.required("rights", rights)?,
        })
    }
}

impl LedgerConfig {
    pub(super) fn read(top: &Fields) -> Result<Self, FieldError> {
        let fields = table(top, "ledger")?.only(&["key_env", "url_env", "schema"])?;
        let schema = fields.read("schema", "a name of 1 to 63 bytes", |value| {
            value.as_str().filter(|name| (1..64).contains(&name.len()) && !name.contains('\0'))
        })?;
        let url_env = variable_name(&fields, "url_env")?;
        if schema.is_some() && url_env.is_none() {
            return Err(fields.error("schema", "`schema` needs `url_env`"));
        }
        Ok(Self {
            key_env: variable_name(&fields, "key_env")?,
            url_env,
            schema: schema.unwrap_or("attestor").to_owned(),
        })
    }
}

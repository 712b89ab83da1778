//! One POST, signed as Standard Webhooks specifies.

use crate::config::WebhookConfig;
use crate::{Config, Error, files};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(10);
const SECRET_PREFIX: &str = "whsec_";
const MIN_SECRET_BYTES: usize = 24;

pub struct Webhook {
    url: String,
    agent: ureq::Agent,
    key: Hmac<Sha256>,
}

impl Webhook {
    pub fn open(config: &Config, settings: &WebhookConfig) -> Result<Self, Error> {
        let refuse = |key, why: String| config.source.refuse(&["serve", key], why);
        let url = settings
            .url
            .resolve(&config.variables, "")
            .map_err(|error| refuse("webhook_url_env", error.message))?;
        let agent = attestor_capabilities::http::agent(&url, TIMEOUT)
            .map_err(|error| refuse("webhook_url", error.to_string()))?;
        let secret = match &settings.secret_env {
            Some(name) => config.required_variable(name, &["serve", "webhook_secret_env"])?,
            // Its 64 hexadecimal digits are base64 too.
            None => files::kept_secret(&config.webhook_secret_file())?,
        };
        let key = BASE64.decode(secret.trim().trim_start_matches(SECRET_PREFIX)).ok();
        let key = key
            .filter(|key| key.len() >= MIN_SECRET_BYTES)
            .and_then(|key| Hmac::new_from_slice(&key).ok());
        let key = key.ok_or_else(|| {
            let why = format!("the secret must be {MIN_SECRET_BYTES} bytes or more in base64, with or without `{SECRET_PREFIX}`; `openssl rand -base64 32` makes one");
            refuse("webhook_secret_env", why)
        })?;
        Ok(Self { url, agent, key })
    }

    /// The error leaves out the URL, which may be a secret.
    pub(super) fn post(&self, id: &str, body: &str) -> Result<(), Error> {
        let time = jiff::Timestamp::now().as_second().to_string();
        let signature = self.key.clone().chain_update(format!("{id}.{time}.{body}")).finalize();
        let request = self
            .agent
            .post(&self.url)
            .content_type("application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", time)
            .header("webhook-signature", format!("v1,{}", BASE64.encode(signature.into_bytes())));
        match request.send(body).map(|reply| reply.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => Err(Error::runtime(format!("it answered {}", status.as_u16()))),
            Err(error) => Err(Error::runtime(error.to_string().replace(&self.url, "the webhook"))),
        }
    }
}

//! The way to each target: its URL and credentials, which only the host ever holds.

use super::database::ScrubbedReader;
use super::files::GrantedFolder;
use crate::config::{Config, Login, Setting, Target};
use crate::{Error, ErrorKind, input};
use attestor_http::{BaseUrl, Client, Credential, Guarded, Options, Scrubber};
use attestor_sandbox::api::Description;
use attestor_sandbox::{Grants, Transport};
use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

const MAX_CA_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(crate) struct Access {
    /// Knows every secret that the configuration names, whichever target it is for.
    pub scrubber: Scrubber,
    /// Opened on first use, so that one target's missing variable does not stop the others.
    links: HashMap<String, Link>,
    pub databases: HashMap<String, super::database::Database>,
}

#[derive(Clone)]
pub(crate) struct Link {
    pub url: BaseUrl,
    pub client: Arc<Client>,
    pub has_credential: bool,
}

impl Access {
    pub fn new(config: &Config) -> Result<Self, Error> {
        let credentials = config
            .targets
            .iter()
            .filter_map(|(name, target)| credential(config, name, target).ok()?);
        let own = config
            .ledger
            .key_env
            .iter()
            .chain(config.service.secret_variables())
            .filter_map(|name| config.variable(name));
        // The whole URL, and no password for Postgres or its relay alone: that is often a word that SQL and rows hold too.
        let urls = config.targets.values().flat_map(|target| {
            target.url.as_ref().and_then(Setting::variable).into_iter().chain(&target.log_url_env)
        });
        let urls = urls.chain(&config.ledger.url_env).filter_map(|name| config.variable(name));
        let urls = urls
            .filter(|url| attestor_postgres::Address::parse(url).is_ok_and(|it| it.has_password()));
        let secrets: Vec<_> =
            credentials.flat_map(|it| it.secrets()).chain(own).chain(urls).collect();
        let scrubber = Scrubber::new(secrets.iter().map(String::as_str));
        Ok(Self {
            scrubber: scrubber.map_err(|error| Error::new(ErrorKind::Config, error.to_string()))?,
            links: HashMap::new(),
            databases: HashMap::new(),
        })
    }

    /// What a connector may use, and the origin that it will read.
    pub fn grants(
        &mut self,
        config: &Config,
        name: &str,
        wanting: &Description,
    ) -> Result<(Grants, Option<String>), Error> {
        let mut grants = Grants { wait: wants(wanting, "wait"), ..Grants::default() };
        let mut origin = None;
        if wants(wanting, "files") {
            let folder = GrantedFolder::of(config, name, self.scrubber.clone())?;
            origin = Some(folder.origin());
            grants.files = Some(Arc::new(folder));
        }
        if let Some(transport) = config.transports.0.get(name) {
            grants.http =
                self.guard(config, name, Arc::clone(transport)).filter(|_| wants(wanting, "http"));
        } else if wants(wanting, "http") {
            let link = self.link(config, name, wanting)?;
            origin = Some(link.url.origin());
            grants.http = Some(link.client);
        }
        if wants(wanting, "postgres") {
            let database = self.database(config, name)?;
            origin = Some(database.address.origin());
            grants.postgres =
                Some(Arc::new(ScrubbedReader(database.reader, self.scrubber.clone())));
        }
        Ok((grants, origin))
    }

    /// Holds a transport to the target's grants.
    pub fn guard(
        &self,
        config: &Config,
        name: &str,
        transport: Arc<dyn Transport>,
    ) -> Option<Arc<dyn Transport>> {
        let Target { policy, timeout, .. } = config.targets.get(name)?;
        Some(Arc::new(Guarded {
            transport,
            policy: policy.clone(),
            scrubber: self.scrubber.clone(),
            timeout: *timeout,
        }))
    }

    pub fn link(
        &mut self,
        config: &Config,
        name: &str,
        connector: &Description,
    ) -> Result<Link, Error> {
        let refuse = |key: &str, why: String| config.source.refuse(&["targets", name, key], why);
        let no_url =
            || refuse("url", format!("the configuration has no target `{name}` with a `url`"));
        let target = config.targets.get(name).ok_or_else(no_url)?;
        let credential = credential(config, name, target)?;
        for secret in credential.iter().flat_map(Credential::secrets) {
            if let Some(refused) =
                connector.refused_credentials.iter().find(|it| secret.starts_with(&it.prefix))
            {
                return Err(refuse(
                    "token_env",
                    format!("the connector refuses this credential: {}", refused.message),
                ));
            }
        }
        if let Some(link) = self.links.get(name) {
            return Ok(link.clone());
        }
        let url = resolve(
            config,
            &target.url_for(connector).ok_or_else(no_url)?,
            ["targets", name, "url_env"],
        )?;
        let url = BaseUrl::parse(&url).map_err(|error| refuse("url_env", error.to_string()))?;
        let ca_pem = target.ca_file.as_ref().map(|path| {
            let text = File::open(config.source.beside(path))
                .and_then(|file| input::read_text(file, MAX_CA_FILE_BYTES));
            text.map(String::into_bytes)
                .map_err(|error| refuse("ca_file", format!("{}: {error}", path.display())))
        });
        let has_credential = credential.is_some();
        let client = Client::new(Options {
            url: url.clone(),
            credential,
            scrubber: self.scrubber.clone(),
            headers: target.headers.clone(),
            ca_pem: ca_pem.transpose()?,
            policy: target.policy.clone(),
            timeout: target.timeout,
        });
        let link = Link {
            url,
            client: Arc::new(client.map_err(|error| refuse("", error.to_string()))?),
            has_credential,
        };
        self.links.insert(name.to_owned(), link.clone());
        Ok(link)
    }
}

fn credential(config: &Config, name: &str, target: &Target) -> Result<Option<Credential>, Error> {
    let variable =
        |variable: &str, key| config.required_variable(variable, &["targets", name, key]);
    Ok(Some(match &target.login {
        None => return Ok(None),
        Some(Login::Token { token_env, header: None }) => {
            Credential::Bearer(variable(token_env, "token_env")?)
        }
        Some(Login::Token { token_env, header: Some(header) }) => {
            Credential::Header { name: header.clone(), value: variable(token_env, "token_env")? }
        }
        Some(Login::Basic { username, password_env }) => Credential::Basic {
            username: resolve(config, username, ["targets", name, "username_env"])?,
            password: password_env
                .as_ref()
                .map(|it| variable(it, "password_env"))
                .transpose()?
                .unwrap_or_default(),
        },
    }))
}

pub(crate) fn wants(connector: &Description, capability: &str) -> bool {
    connector.capabilities.iter().any(|it| it == capability)
}

pub(super) fn resolve(config: &Config, setting: &Setting, at: [&str; 3]) -> Result<String, Error> {
    match setting {
        Setting::Written(value) => Ok(value.clone()),
        Setting::Variable(name) => config.required_variable(name, &at),
    }
}

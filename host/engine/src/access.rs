//! The way to each target: its URL and credentials, which only the host ever holds.

use super::files::GrantedFolder;
use super::masked::Masked;
use crate::config::{Config, Login, Setting, Target};
use crate::masking::Mask;
use crate::{Error, ErrorKind, input};
use attestor_http::{BaseUrl, Client, Credential, Guarded, Options, Scrubber};
use attestor_ledger::Signer;
use attestor_postgres::Address;
use attestor_sandbox::api::Description;
use attestor_sandbox::{Files, Grants, Transport};
use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

const MAX_CA_FILE_BYTES: u64 = 4 << 20;

/// A shorter credential may be an ordinary word.
const DISTINCT_LENGTH: usize = 12;

#[derive(Clone)]
pub(crate) struct Access {
    /// Knows every secret that the configuration names, whichever target it is for.
    pub scrubber: Scrubber,
    /// Those of them that cannot turn up in a text by chance.
    distinct_secrets: Vec<String>,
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
    pub fn new(config: &Config, signer: Option<&Signer>) -> Result<Self, Error> {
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
        let urls = config.targets.values().flat_map(|target| {
            target.url.as_ref().and_then(Setting::variable).into_iter().chain(&target.log_url_env)
        });
        let mut distinct_secrets: Vec<_> =
            own.chain(config.stored_token()).chain(signer.map(Signer::secret_text)).collect();
        for url in urls.chain(&config.ledger.url_env).filter_map(|name| config.variable(name)) {
            if let Some(address) = Address::parse(&url).ok().filter(Address::has_password) {
                distinct_secrets.extend(
                    address.distinct_password().map(str::to_owned).into_iter().chain([url]),
                );
            }
        }
        let (long, short): (Vec<_>, Vec<_>) =
            credentials.flat_map(|it| it.secrets()).partition(|it| it.len() >= DISTINCT_LENGTH);
        distinct_secrets.extend(long);
        Ok(Self {
            scrubber: scrubber_of(distinct_secrets.iter().chain(&short))?,
            distinct_secrets,
            links: HashMap::new(),
            databases: HashMap::new(),
        })
    }

    /// For what goes on to an agent, which must not lose ordinary words.
    pub fn scrubber_for_agents(&self) -> Result<Scrubber, Error> {
        scrubber_of(&self.distinct_secrets)
    }

    /// What a connector may use, and the origin that it will read.
    pub fn grants(
        &mut self,
        config: &Config,
        name: &str,
        wanting: &Description,
        mask: &Arc<Mutex<Mask>>,
    ) -> Result<(Grants, Option<String>), Error> {
        let mut grants = Grants { wait: wants(wanting, "wait"), ..Grants::default() };
        let mut origin = None;
        if wants(wanting, "files") {
            let folder = GrantedFolder::of(config, name, self.scrubber.clone())?;
            origin = Some(folder.origin());
            let inner: Arc<dyn Files> = Arc::new(folder);
            grants.files = Some(Arc::new(Masked { inner, mask: Arc::clone(mask) }));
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
            let inner = (database.reader, self.scrubber.clone());
            grants.postgres = Some(Arc::new(Masked { inner, mask: Arc::clone(mask) }));
        }
        grants.http =
            grants.http.map(|inner| Arc::new(Masked { inner, mask: Arc::clone(mask) }) as _);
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

fn scrubber_of<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Result<Scrubber, Error> {
    Scrubber::new(secrets.into_iter().map(String::as_str))
        .map_err(|error| Error::new(ErrorKind::Config, error.to_string()))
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

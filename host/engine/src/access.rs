//! The way to each target. Only the host ever holds its URL and credentials.

use crate::{Config, Error};
use attestor_capabilities::masking::SharedMask;
use attestor_capabilities::postgres::{Database, secrets_in};
use attestor_capabilities::{Capabilities, Context, Scrubber};
use attestor_json::FieldError;
use attestor_ledger::{KeySource, Signer};
use attestor_sandbox::Grants;
use attestor_sandbox::api::Description;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Access {
    /// Knows every secret that the configuration names, whichever target it is for.
    pub scrubber: Scrubber,
    /// Each with whether it is too distinct to turn up in a text by chance.
    secrets: Vec<(String, bool)>,
    config: Config,
    contexts: HashMap<String, Context>,
}

impl Access {
    pub fn new(config: &Config, signer: Option<&Signer>) -> Result<Self, Error> {
        let variables = &config.variables;
        let own = config.ledger.key_env.iter().chain(config.service.secret_variables());
        let ledger_url = config.ledger.url_env.iter().filter_map(|name| variables.get(name));
        let own = own.filter_map(|name| variables.get(name)).chain(ledger_url.flat_map(secrets_in));
        let own = own.chain(config.stored_secrets()).chain(signer.map(Signer::secret_text));
        let capabilities = config.targets.values().flat_map(|target| target.capabilities.all());
        let mut secrets: Vec<_> = own.map(|secret| (secret, true)).collect();
        secrets.extend(capabilities.flat_map(|capability| capability.secrets(variables)));
        let scrubber =
            Scrubber::new(secrets.iter().map(|it| it.0.as_str())).map_err(Error::config)?;
        let context = |name: &String| Context {
            target: name.clone(),
            variables: variables.clone(),
            folder: config.source.beside(""),
            key_folder: match config.key_source() {
                Ok(KeySource::Folder(folder)) => Some(folder),
                _ => None,
            },
            login_folder: config.login_folder(),
            state_folder: config.state_folder(),
            scrubber: scrubber.clone(),
            opened: Default::default(),
        };
        let contexts = config.targets.iter().map(|(name, target)| {
            let context = context(name);
            target.capabilities.http.read_token_files(&context);
            (name.clone(), context)
        });
        let contexts = contexts.collect();
        Ok(Self { scrubber, secrets, config: config.clone(), contexts })
    }

    /// For what goes on to an agent, which must not lose ordinary words.
    pub fn scrubber_for_agents(&self) -> Result<Scrubber, Error> {
        let distinct = self.secrets.iter().filter(|(_, is_distinct)| *is_distinct);
        self.scrubber.with_others(distinct.map(|it| it.0.as_str())).map_err(Error::config)
    }

    /// What a connector may use, and the origin that it will read.
    pub fn grants(
        &self,
        target: &str,
        connector: &Description,
        mask: &SharedMask,
    ) -> Result<(Grants, Option<String>), Error> {
        let wait = attestor_capabilities::wants(connector, "wait");
        let (mut grants, mut origin) = (Grants { wait, ..Grants::default() }, None);
        self.with_target(target, |capabilities, context| {
            for capability in capabilities.wanted_by(connector) {
                origin =
                    capability.grant(context, connector, mask.clone(), &mut grants)?.or(origin);
            }
            Ok((grants, origin))
        })
    }

    pub fn database(&self, target: &str) -> Result<Arc<Database>, Error> {
        self.with_target(target, |capabilities, context| capabilities.postgres.database(context))
    }

    /// An error of `work` is placed at its line in the target's table.
    pub fn with_target<T>(
        &self,
        name: &str,
        work: impl FnOnce(&Capabilities, &Context) -> Result<T, FieldError>,
    ) -> Result<T, Error> {
        let Self { config, contexts, .. } = self;
        let unknown = || Error::config(config.no_such_target(name));
        let (target, context) =
            config.targets.get(name).zip(contexts.get(name)).ok_or_else(unknown)?;
        work(&target.capabilities, context).map_err(|FieldError { path, message }| {
            config.source.refuse(&["targets", name, &path.concat()], message)
        })
    }
}

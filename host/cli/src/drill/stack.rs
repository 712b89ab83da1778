//! One whole deployment: the service, its ledger, the database and the dispatch service.

use super::corpus::{COST_LIMIT_CENTS, Stage};
use super::database::Database;
use super::process::{Client, Process};
use super::wire::{Dispatch, PROTO};
use crate::arguments::Drill;
use anyhow::{Context, Result};
use attestor_common::random_hex;
use attestor_engine::{Config, Level, Log};
use attestor_pg_wire::Address;
use attestor_sandbox::sha256_hex;
use serde_json::json;
use std::fs;
use std::path::Path;
use tempfile::TempDir;

const CHECKS: [(&str, &[u8]); 3] = [
    ("location", include_bytes!("../../../attestor/components/check-location.wasm")),
    ("cost", include_bytes!("../../../attestor/components/check-cost.wasm")),
    ("duplicate", include_bytes!("../../../attestor/components/check-duplicate.wasm")),
];

/// In the order in which they must go.
pub struct Stack {
    service: Option<Process>,
    pub dispatcher: Option<Process>,
    pub database: Option<Database>,
    pub api: Client,
    pub dispatch: Dispatch,
    variables: Vec<(&'static str, String)>,
    secret: String,
    folder: TempDir,
}

fn random() -> Result<String> {
    Ok(random_hex()? + &random_hex()?)
}

fn start_dispatcher(folder: &Path, address: &str) -> Result<Process> {
    Process::start(&format!("drill dispatch --listen {address} --file dispatch.jsonl"), folder, &[])
}

impl Stack {
    pub fn start(drill: &Drill) -> Result<Self> {
        let (folder, name, secret) =
            (TempDir::new()?, format!("attestor_drill_{:.12}", random()?), random()?);
        let database = if drill.embedded { None } else { Database::open(&name)? };
        let (configured, connector) = (super::variable("DISPATCH_URL"), drill.connector.as_deref());
        let dispatcher = configured
            .is_none()
            .then(|| start_dispatcher(folder.path(), "127.0.0.1:0"))
            .transpose()?;
        let base = configured
            .as_deref()
            .or(dispatcher.as_ref().map(|dispatcher| dispatcher.said("/url")))
            .unwrap_or_default();
        let dispatch = Dispatch::open(base, name).context("DISPATCH_URL")?;
        let mut variables = vec![("DRILL_KEY", random()?), ("DRILL_SECRET", secret.clone())];
        variables.extend(database.iter().flat_map(|database| {
            [
                ("DRILL_DATABASE_URL", database.url.clone()),
                ("DRILL_LOG_URL", database.log_url.clone()),
            ]
        }));
        fs::write(
            folder.path().join("attestor.toml"),
            configuration(folder.path(), database.as_ref(), &dispatch, connector)?,
        )?;
        let (service, api) = start_service(folder.path(), &variables, &secret)?;
        Ok(Self {
            service: Some(service),
            dispatcher,
            database,
            api,
            dispatch,
            variables,
            secret,
            folder,
        })
    }

    pub fn stages(&self) -> Vec<Stage> {
        [Stage::Ingest]
            .into_iter()
            .chain(self.database.as_ref().map(|database| Stage::Store(database.level())))
            .chain([Stage::Dispatch])
            .collect()
    }

    /// Where a tool reaches the database: at the service's relay, if that has one.
    pub fn tools_address(&self) -> Result<Address> {
        let direct = self.database.as_ref().context("there is no database")?.address()?;
        let relay =
            self.service.as_ref().and_then(|service| service.said("/relays/db").parse().ok());
        Ok(relay.map(|relay| direct.through(relay, &self.secret)).unwrap_or(direct))
    }

    /// Past the service.
    pub fn log(&self) -> Result<Log> {
        let config = Config::load(&self.folder.path().join("attestor.toml"))?;
        Ok(Log::open(
            &self
                .variables
                .iter()
                .fold(config, |config, (name, value)| config.with_variable(name, value)),
        )?)
    }

    pub fn restart_service(&mut self) -> Result<()> {
        self.service = None;
        let (service, api) = start_service(self.folder.path(), &self.variables, &self.secret)?;
        (self.service, self.api) = (Some(service), api);
        Ok(())
    }

    pub fn restart_dispatcher(&mut self) -> Result<()> {
        let address = self
            .dispatcher
            .take()
            .map(|dispatcher| dispatcher.said("/url").replace("http://", ""))
            .unwrap_or_default();
        self.dispatcher = Some(start_dispatcher(self.folder.path(), &address)?);
        Ok(())
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        self.service = None;
        self.dispatch.ask("Delete", None).ok();
    }
}

fn start_service(
    folder: &Path,
    variables: &[(&str, String)],
    token: &str,
) -> Result<(Process, Client)> {
    let service = Process::start("serve --json --listen 127.0.0.1:0", folder, variables)?;
    let api = Client::new(service.said("/url").to_owned(), Some(token.to_owned()))?;
    Ok((service, api))
}

fn configuration(
    folder: &Path,
    database: Option<&Database>,
    Dispatch { url, batch, .. }: &Dispatch,
    connector: Option<&Path>,
) -> Result<String> {
    let install = |name: &str, wasm: &[u8]| {
        fs::write(folder.join(format!("{name}.wasm")), wasm)?;
        anyhow::Ok(format!("\"{name}.wasm\"\nsha256 = \"{}\"", sha256_hex(wasm)))
    };
    let wants = connector
        .map(attestor_plugin_kit::inspect)
        .transpose()?
        .map(|it| it.description.capabilities);
    let connector = connector.map(|file| install("connector", &fs::read(file)?)).transpose()?;
    fs::write(folder.join("dispatch.proto"), PROTO)?;
    let (grants, read) = if wants.is_none_or(|all| all.iter().any(|it| it == "grpc")) {
        (
            format!(
                "url = {}\ndescriptors = \"dispatch.proto\"\nread_methods = [\"attestor.drill.Dispatch/Get\"]",
                json!(url)
            ),
            format!(
                "method = \"attestor.drill.Dispatch/Get\"\nrequest = {{ batch = \"{batch}\", id = \"{{arguments.id}}\" }}"
            ),
        )
    } else {
        (
            format!("url = {}", json!(format!("{url}/batches/{batch}"))),
            "get = \"/work-orders/{arguments.id}\"".to_owned(),
        )
    };
    let mut text = include_str!("attestor.toml")
        .replace("\"grpc\"", &connector.unwrap_or("\"grpc\"".to_owned()))
        .replace("# Its grants.", &grants)
        .replace("# What it reads.", &read);
    if let Some(database) = database {
        text += &format!(
            "url_env = \"DRILL_DATABASE_URL\"\nschema = {}\n",
            json!(format!("{}_ledger", database.schema))
        );
        text += "[targets.db]\nconnector = \"postgres\"\nurl_env = \"DRILL_DATABASE_URL\"\nlog_url_env = \"DRILL_LOG_URL\"\n";
        if database.level() == Level::L2 {
            text += "relay = \"127.0.0.1:0\"\nrelay_password_env = \"DRILL_SECRET\"\n";
        }
    }
    for (name, wasm) in CHECKS {
        text += &format!("[checks.{name}]\npath = {}\n", install(name, wasm)?);
    }
    Ok(text + &format!("[checks.cost.with]\nlimit_cents = {COST_LIMIT_CENTS}\n"))
}

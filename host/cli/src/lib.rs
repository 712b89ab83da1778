//! The `attestor` command: arguments in, library calls, text out.

mod approve;
mod arguments;
mod case;
mod demo;
mod doctor;
mod drill;
mod dry_run;
mod guard;
mod init;
mod judge;
mod key;
mod log;
mod logging;
mod package;
mod plugin;
mod postgres;
mod proxy;
mod render;
mod replay;
mod rows;
mod rules;
mod serve;
mod status;
mod summary;
mod terminal;
mod undo;

use anyhow::Result;
use arguments::{Arguments, Command, KeyCommand, PgCommand};
use attestor_engine::postgres::setup::PostgresSetup;
use attestor_engine::{Config, ErrorKind};
use clap::{CommandFactory, Parser};
use status::Status;
use std::path::Path;
use std::process::ExitCode;
use terminal::Terminal;

const DEFAULT_CONFIG: &str = "attestor.toml";

pub fn main() -> ExitCode {
    let Arguments { config, json, command } = Arguments::parse_from(arguments::words());
    let mut terminal = Terminal::new(json);
    // To these commands an altered log is a finding. To the others it is a broken tool.
    let audits = matches!(command, Command::Log(_) | Command::Replay { .. });
    let status = run(command, config.as_deref(), &mut terminal)
        .and_then(|status| Ok(terminal.finish().map(|()| status)?));
    let status = status.unwrap_or_else(|error| {
        terminal.complain(&format!("{error:#}"));
        let error = error.downcast_ref::<attestor_engine::Error>();
        error
            .and_then(attestor_engine::Error::lines_to_add)
            .into_iter()
            .for_each(|lines| terminal.quote(lines));
        let altered = error.is_some_and(|error| error.kind() == ErrorKind::Altered);
        if audits && altered { Status::Failed } else { Status::BadInput }
    });
    status.into()
}

fn run(command: Command, file: Option<&Path>, terminal: &mut Terminal) -> Result<Status> {
    let config = || load_config(file);
    // The proxy's lines are mixed with its server's.
    logging::start(if matches!(command, Command::Proxy(_)) { "attestor: " } else { "" });
    match command {
        Command::Demo => demo::run(terminal),
        Command::Init => init::run(file.unwrap_or(Path::new(DEFAULT_CONFIG)), terminal),
        Command::Doctor => doctor::run(&config()?, terminal),
        Command::Key { command: None } => key::show(config()?, terminal),
        Command::Key { command: Some(KeyCommand::Rotate { new_key_env }) } => {
            key::rotate(config()?, new_key_env.as_deref(), terminal)
        }
        Command::Affirm { edges, all, by } => {
            case::affirm(&config()?, &edges, all, by.as_deref(), terminal)
        }
        Command::Waive(waiver) => case::waive(&config()?, waiver, terminal),
        Command::Package(command) => package::run(command, file.is_some(), config, terminal),
        Command::Check { file: actions } => {
            if file.is_none() && !Path::new(DEFAULT_CONFIG).exists() {
                terminal.warn("there is no attestor.toml here, so no target is known");
            }
            judge::check(config()?, &actions, terminal)
        }
        Command::Sql { relayed, sql, file, dry_run } => {
            let sql = file.as_deref().map(attestor_engine::files::read_input).transpose()?.or(sql);
            postgres::sql(config()?, &relayed, &sql.unwrap_or_default(), dry_run, terminal)
        }
        Command::Run { relayed, pass_env, command } => {
            postgres::run(config()?, &relayed, &pass_env, &command, terminal)
        }
        Command::Pg(PgCommand::Init { target, apply, publish_updates }) => {
            let setup = if publish_updates {
                PostgresSetup::PrepareWithUpdates
            } else {
                PostgresSetup::Prepare
            };
            postgres::set_up(&config()?, &target, setup, apply, terminal)
        }
        Command::Pg(PgCommand::Remove { target, apply }) => {
            postgres::set_up(&config()?, &target, PostgresSetup::Remove, apply, terminal)
        }
        Command::Guard(guarded) => guard::run(config()?, guarded, terminal),
        Command::Approve(answering) => approve::run(config()?, answering, true, terminal),
        Command::Deny(answering) => approve::run(config()?, answering, false, terminal),
        Command::Undo { id, apply, rows, actor } => {
            undo::run(config()?, &id, apply, rows, actor.as_deref(), terminal)
        }
        Command::Proxy(proxied) => proxy::run(config()?, proxied, terminal),
        Command::Login(asked) => proxy::log_in(&config()?, asked, terminal),
        Command::Rules(command) => rules::run(command, terminal),
        Command::Serve { listen } => serve::run(config()?, listen, terminal),
        Command::Drill(drill) => drill::run(drill, terminal),
        Command::Amend => judge::amend(config()?, terminal),
        Command::Replay { id, with_check: Some(check), settings, rule, .. } => {
            let (settings, id, rule) = (settings.as_deref(), id.as_deref(), rule.as_deref());
            dry_run::run(
                &config()?,
                attestor_engine::log::DryRun { check: &check, settings, id, rule },
                terminal,
            )
        }
        Command::Plugin(command) => {
            plugin::run(command, file.unwrap_or(Path::new(DEFAULT_CONFIG)), config, terminal)
        }
        Command::Replay { id, .. } => replay::run(&config()?, id.as_deref(), terminal),
        Command::Log(command) => log::run(command, config, terminal),
        Command::Precompile { folder } => {
            Ok(attestor_engine::bundled::precompile(&folder).map(|()| Status::Passed)?)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "attestor", &mut script);
            terminal.document(&String::from_utf8_lossy(&script));
            Ok(Status::Passed)
        }
    }
}

/// A folder with no `attestor.toml` has an empty one. A file that was asked for must exist.
fn load_config(file: Option<&Path>) -> Result<Config> {
    let default = Path::new(DEFAULT_CONFIG);
    Ok(match file {
        None if default.symlink_metadata().is_err() => Config::parse("", default)?,
        file => Config::load(file.unwrap_or(default))?,
    })
}

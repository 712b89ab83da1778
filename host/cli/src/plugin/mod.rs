//! `plugin`.

mod build;
mod describe;
mod install;
mod kit;
mod publish;
mod scaffold;
mod source;
mod test;

use crate::arguments::PluginCommand;
use crate::status::Status;
use crate::terminal::Terminal;
use anyhow::Result;
use attestor_engine::Config;
use attestor_plugin_kit::table::Table;
use attestor_plugin_kit::{Kind, Product};
use serde_json::json;
use std::path::Path;

/// `file` is the configuration's.
pub fn run(
    command: PluginCommand,
    file: &Path,
    config: impl Fn() -> Result<Config>,
    terminal: &mut Terminal,
) -> Result<Status> {
    match command {
        PluginCommand::New { name, lang, check } => {
            scaffold::write(&name, lang, if check { Kind::Check } else { Kind::Connector })?;
            if terminal.wants_json {
                terminal.json(&json!({"folder": name}));
            } else {
                terminal.say(&format!("Wrote {name}/. Next:"));
                let steps = [
                    &format!("cd {name}"),
                    build::install_command(lang),
                    "attestor plugin build",
                    "attestor plugin test",
                ];
                steps.iter().for_each(|step| terminal.say(&format!("  {step}")));
            }
        }
        PluginCommand::Build => {
            let (product, digest) = build::and_pin(&config()?, terminal)?;
            if terminal.wants_json {
                terminal.json(&json!({"file": product.file, "sha256": digest}));
            } else {
                terminal.say(&format!(
                    "Wrote {}, and pinned it in {} as {digest}.",
                    product.file.display(),
                    file.display()
                ));
            }
        }
        PluginCommand::Test { cases, watch: true, .. } => {
            return test::watch(file, config, &cases, terminal);
        }
        PluginCommand::Test { cases, source: true, .. } => {
            return test::of_source(config, &cases, terminal);
        }
        PluginCommand::Test { cases, record, .. } => {
            return test::of_component(config()?, &cases, record, terminal);
        }
        PluginCommand::Upgrade => {
            let kind = Product::of(&config()?)?.table.kind;
            let kept = kit::upgrade(&file.with_file_name("."), kind)?;
            match kept {
                _ if terminal.wants_json => {
                    terminal.json(&json!({"upgraded": kept.is_some(), "kept": kept}))
                }
                Some(kept) => terminal.say(&format!(
                    "Wrote this release's kit, and moved the old one to {}. Build again to use it.",
                    kept.display()
                )),
                None => terminal.say("The kit is this release's already."),
            }
        }
        PluginCommand::Sign { file, key_env } => {
            publish::sign(file, key_env.as_deref(), config, terminal)?
        }
        PluginCommand::Push { reference, file } => {
            publish::push(&reference, file, config, terminal)?
        }
        PluginCommand::Install { reference: Some(reference), target, check, terms } => {
            let kind = if check.is_some() { Kind::Check } else { Kind::Connector };
            let table = Table { kind, name: target.or(check).unwrap_or_default() };
            install::install(file, &table, &reference, &terms, terminal)?
        }
        PluginCommand::Install { .. } => return install::restore(&config()?, terminal),
        PluginCommand::Update { name, reference, allow, terms } => {
            return install::update(
                &config()?,
                name.as_deref(),
                reference.as_deref(),
                &allow,
                &terms,
                terminal,
            );
        }
        PluginCommand::List => return describe::list(&config()?, terminal),
        PluginCommand::Inspect { file } => {
            let built = || anyhow::Ok(Product::built(&config()?)?.file);
            let file = file.map_or_else(built, Ok)?;
            describe::whole(&attestor_plugin_kit::inspect(&file)?, terminal);
        }
    }
    Ok(Status::Passed)
}

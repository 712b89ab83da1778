//! The design that a configuration supplies. No component is run for it.

use crate::config::Rule;
use crate::engine::plugins;
use crate::{Config, Error, evidence};
use attestor_sandbox::api::{Content, Design, Edge, Node};
use attestor_sandbox::sha256_hex;

pub(super) fn of(config: &Config) -> Result<Design, Error> {
    let mut design =
        Design { nodes: Vec::new(), edges: Vec::new(), approvers: config.approvers.clone() };
    let edge = |kind: &str, source: &str, target: String| Edge {
        kind: kind.to_owned(),
        source: source.to_owned(),
        target,
    };
    let requirement = |id: &String| format!("requirement:{id}");
    for it in &config.requirements {
        design.edges.extend(
            it.refines
                .iter()
                .map(|above| edge("refines", &requirement(&it.id), requirement(above))),
        );
        design.nodes.push(Node {
            id: requirement(&it.id),
            content: Content::Requirement((it.text.clone(), it.level)),
        });
    }
    for rule in config.rules.iter().filter(|it| !it.verifies.is_empty()) {
        let id = format!("rule:{}", rule.id);
        design.edges.extend(rule.verifies.iter().map(|it| edge("verifies", &id, requirement(it))));
        let connectors = [&rule.target].into_iter().chain(&rule.observe).filter_map(|name| {
            Some((
                format!("connector:{name}"),
                config.targets.get(name)?.connector.as_ref()?,
                ["targets", name, "connector"],
            ))
        });
        let checks = rule.checks.iter().filter_map(|name| {
            Some((
                format!("check:{name}"),
                &config.checks.get(name)?.plugin,
                ["checks", name, "path"],
            ))
        });
        for (component, plugin, at) in connectors.chain(checks) {
            design.edges.push(edge("implements", &component, id.clone()));
            if !design.nodes.iter().any(|it| it.id == component) {
                design.nodes.push(Node {
                    id: component,
                    content: Content::Component(
                        plugins::read(config, plugin, at)?.digest().to_owned(),
                    ),
                });
            }
        }
        design.nodes.push(Node {
            id,
            content: Content::Rule((sha256_hex(evidence::raw_rule(rule)?.get()), shown(rule))),
        });
    }
    Ok(design)
}

/// One setting on each line, for a reviewer.
fn shown(rule: &Rule) -> String {
    let mut json = serde_json::to_value(rule).unwrap_or_default();
    let with = rule.with.as_deref().and_then(|it| attestor_json::parse(it).ok());
    let own = json
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(key, value)| *key != "with" && !value.is_null());
    let mut lines: Vec<_> = own.map(|(key, value)| format!("{key} = {value}")).collect();
    lines.extend(
        with.iter()
            .flat_map(|it| it.as_object())
            .flatten()
            .map(|(key, value)| format!("with.{key} = {value}")),
    );
    lines.join("\n")
}

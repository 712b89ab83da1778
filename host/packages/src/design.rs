//! The design that a configuration supplies. No component is run for it.

use attestor_engine::bundled::was_released;
use attestor_engine::config::Plugin;
use attestor_engine::evidence::{self, Rule};
use attestor_engine::{Config, Error, plugins};
use attestor_sandbox::api::{Content, Design, Edge, Node};
use attestor_sandbox::sha256_hex;
use serde::Deserialize;

pub(crate) fn of(config: &Config) -> Result<Design, Error> {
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
    for rule in config.rules.iter().filter(|rule| !rule.verifies.is_empty()) {
        let id = format!("rule:{}", rule.id);
        design
            .edges
            .extend(rule.verifies.iter().map(|name| edge("verifies", &id, requirement(name))));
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
            if !design.nodes.iter().any(|node| node.id == component) {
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
            content: Content::Rule((sha256_hex(evidence::raw(rule)?.get()), shown(rule))),
        });
    }
    Ok(design)
}

/// For verifying the package whose `design.json` this is. A configuration names a bundled connector
/// and not its release, so it supplies that connector as any release shipped it.
pub(crate) fn for_package(config: &Config, document: &str) -> Result<Design, Error> {
    let mut design = of(config)?;
    take_released_hashes(&mut design, config, document, was_released);
    Ok(design)
}

#[derive(Default, Deserialize)]
struct Packaged {
    nodes: Vec<PackagedNode>,
}

#[derive(Deserialize)]
struct PackagedNode {
    id: String,
    hash: String,
}

fn take_released_hashes(
    design: &mut Design,
    config: &Config,
    document: &str,
    was_released: impl Fn(&str, &str) -> bool,
) {
    // The core says what is wrong with a document.
    let packaged: Packaged = serde_json::from_str(document).unwrap_or_default();
    for PackagedNode { id, hash } in packaged.nodes {
        if let Some(target) =
            id.strip_prefix("connector:").and_then(|name| config.targets.get(name))
            && let Some(Plugin::Bundled { name, .. }) = target.connector
            && was_released(name, &hash)
            && let Some(node) = design.nodes.iter_mut().find(|node| node.id == id)
        {
            node.content = Content::Component(hash);
        }
    }
}

/// One setting on each line, for a reviewer.
fn shown(rule: &Rule) -> String {
    let mut json = serde_json::to_value(rule).unwrap_or_default();
    let with = rule.with.as_deref().and_then(|json| attestor_json::parse(json).ok());
    let own = json
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter(|(key, value)| *key != "with" && !value.is_null());
    let mut lines: Vec<_> = own.map(|(key, value)| format!("{key} = {value}")).collect();
    lines.extend(
        with.iter()
            .flat_map(|settings| settings.as_object())
            .flatten()
            .map(|(key, value)| format!("with.{key} = {value}")),
    );
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_bundled_connector_is_supplied_as_any_release_shipped_it() {
        let text = r#"
            requirements = [{ id = "r", text = "It is posted." }]
            targets.chat = { connector = "slack", token_env = "TOKEN" }
            rules = [{ id = "post", target = "chat", verb = "*", verifies = ["r"] }]"#;
        let config = Config::parse(text, "attestor.toml".as_ref()).unwrap();
        let released = [("slack", "old slack"), ("rest", "old rest")];
        let hash_in = |design: Design| {
            design.nodes.into_iter().find_map(|node| match node.content {
                Content::Component(hash) => Some(hash),
                _ => None,
            })
        };
        let supplied = |hash: &str| {
            let mut design = of(&config).unwrap();
            let document = json!({"nodes": [{"id": "connector:chat", "hash": hash}]}).to_string();
            take_released_hashes(&mut design, &config, &document, |name, hash| {
                released.contains(&(name, hash))
            });
            hash_in(design).unwrap()
        };
        let own = hash_in(of(&config).unwrap()).unwrap();
        assert_eq!(
            ["old slack", "old rest", "unreleased"].map(supplied),
            ["old slack", &own, &own]
        );
    }
}

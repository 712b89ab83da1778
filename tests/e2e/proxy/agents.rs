//! Real agent frameworks on scripted models, which show the model only `structuredContent`.

use super::script;
use crate::support::{Orders, Output, Project, prepared, python};
use serde_json::{Value, json};
use std::process::Command;

/// What pydantic-ai's model is shown, and then the AI SDK's, whose caller's output schema has only `member`.
pub fn shown_to_models(
    project: &Project,
    proxy: &Command,
    tool: &str,
    arguments: &Value,
    member: &str,
) -> [Value; 2] {
    let mut pydantic = project.program(python());
    pydantic.env("PYTHONPATH", prepared("ATTESTOR_TEST_PYTHONPATH"));
    pydantic.env("NODE_PATH", prepared("ATTESTOR_TEST_NODE_MODULES"));
    pydantic.arg(script("pydantic_agent.py")).args([tool, &arguments.to_string()]);
    let mut ai_sdk = project.node();
    ai_sdk.arg(script("ai-sdk-agent.cjs")).args([tool, &arguments.to_string(), member]);
    [pydantic, ai_sdk].map(|mut agent| {
        let output = agent.arg(proxy.get_program()).args(proxy.get_args()).output().unwrap();
        Output::from(output).expect(0, "").json()
    })
}

#[test]
fn a_mismatch_reaches_the_model_through_a_closed_schema_without_prose() {
    let orders = Orders::start();
    let project = orders.project("");
    let mut proxy = project.command("proxy --target orders --budget 5m -- node");
    proxy.arg(script("typed.cjs"));
    let shown = |id| {
        shown_to_models(
            &project,
            &proxy,
            "update_order",
            &json!({"id": id, "status": "shipped"}),
            "id",
        )
    };

    let [pydantic, ai_sdk] = shown(2);
    assert_eq!((&pydantic["kind"], &pydantic["value"]["id"]), (&json!("tool-return"), &json!(2)));
    assert!(pydantic["value"]["attestor"].as_str().unwrap().starts_with("Attestor: MISMATCH."));
    assert_eq!(ai_sdk["type"], "content");
    assert!(
        ai_sdk["value"][1]["text"].as_str().unwrap().starts_with("Attestor: MISMATCH."),
        "{ai_sdk}"
    );
}

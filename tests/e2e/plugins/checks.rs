//! The example checks, and trying one on past evidence.

use super::example;
use crate::support::with;
use serde_json::{Value, json};

#[test]
fn each_rust_example_passes_its_cases() {
    for name in ["check-location", "check-cost", "check-duplicate", "graphql-tickets"] {
        example(name).run("plugin test").expect(0, "0 failed, 0 not made");
    }
}

fn order(id: &str, cost: Value) -> Value {
    json!({"id": id, "verb": "create_work_order", "target": "orders", "arguments": {"cost_cents": cost}, "report": {"outcome": "success"}})
}

#[test]
fn a_check_is_tried_on_past_evidence_and_nothing_is_sealed() {
    let project = example("check-cost");
    let other_verb = with(order("other", json!(1)), "verb", "note");
    let orders = [
        order("small", json!(100)),
        order("middling", json!(400_000)),
        order("large", json!(600_000)),
        other_verb,
    ];
    project.check_all(&orders).expect(1, "cost_over_limit");
    let deeds = project.deeds();
    assert!(deeds[0].contains(r#""name":"cost","role":"check""#));

    let changes = |flags: &str| {
        let output = project.run(&format!("replay --json --with-check check-cost.wasm {flags}"));
        output
            .expect(0, "")
            .lines()
            .iter()
            .map(|it| format!("{} {} {}", it["id"], it["was"], it["verdict"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        changes(r#"--settings {"limit_cents":0}"#),
        ["small VERIFIED MISMATCH", "middling VERIFIED MISMATCH", "other VERIFIED MISMATCH"]
    );
    assert_eq!(changes(r#"--settings {"limit_cents":0} --rule orders:create_work_order"#).len(), 2);
    assert_eq!(changes(r#"--settings {"limit_cents":0} middling"#).len(), 1);
    assert_eq!(changes(r#"--settings {"limit_cents":600000}"#), ["large MISMATCH VERIFIED"]);
    project.run("replay --with-check check-cost.wasm").expect(2, "--settings");
    assert_eq!(project.deeds(), deeds);
    std::fs::remove_file(project.path("check-cost.wasm")).unwrap();
    project.run("replay --all").expect(0, "the same reasons and verdicts");
}

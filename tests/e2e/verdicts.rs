//! The verdict and effect functions, natively and through the component.

use crate::support::{CORE, Orders, Project, update, with};
use attestor_core::api as native;
use attestor_sandbox::Named;
use attestor_sandbox::api::{Class, Effect, EffectFacts, Level, Outcome, Reason};
use serde_json::json;

/// Works on bit masks with one bit for each level, and shares nothing with the core.
fn oracle(passes: u32, gaps: u32, violations: u32, required: u32) -> String {
    let top = |mask: u32| mask.checked_ilog2().unwrap_or(0);
    let clean = passes & !gaps;
    match (violations, clean >> required) {
        (0, 0) => format!("Unverifiable L{}", top(passes | gaps)),
        (0, _) => format!("Verified L{}", top(clean)),
        _ => format!("Mismatch L{}", top(violations)),
    }
}

/// `Type::Case` as `Case`.
fn case(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").rsplit("::").next().unwrap().to_owned()
}

#[test]
fn the_verdict_agrees_with_an_oracle_on_every_combination() {
    let levels = [
        (Level::L0, native::Level::L0),
        (Level::L1, native::Level::L1),
        (Level::L2, native::Level::L2),
    ];
    let classes = [
        (Class::Pass, native::Class::Pass),
        (Class::Gap, native::Class::Gap),
        (Class::Violation, native::Class::Violation),
        (Class::Note, native::Class::Note),
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    for mask in 0..1_u32 << 12 {
        let mut present: Vec<_> = (0..12)
            .filter(|bit| mask >> bit & 1 == 1)
            .map(|bit| (levels[bit % 3], classes[bit / 3]))
            .collect();
        rng.shuffle(&mut present);
        let (mut sandboxed, mut linked) = (Vec::new(), Vec::new());
        for (level, class) in present {
            sandboxed.push(Reason {
                level: level.0,
                class: class.0,
                code: String::new(),
                message: String::new(),
            });
            linked.push(native::Reason {
                level: level.1,
                class: class.1,
                code: String::new(),
                message: String::new(),
            });
        }
        for (number, required) in (0..).zip(levels) {
            let expected = oracle(mask & 7, mask >> 3 & 7, mask >> 6 & 7, number);
            let decision = attestor_core::verdict::decide(&linked, required.1);
            assert_eq!(
                format!("{} {}", case(decision.verdict), case(decision.level)),
                expected,
                "natively, {mask:012b}"
            );
            let decision = CORE.decide(&sandboxed, required.0).unwrap();
            assert_eq!(
                format!("{} {}", case(decision.verdict), case(decision.level)),
                expected,
                "in the component, {mask:012b}"
            );
        }
    }
}

#[test]
fn the_first_row_of_the_effect_table_that_applies_wins() {
    use Outcome::{Failure, Refused, Success, Unknown};
    let mut seen = Vec::new();
    for outcome in [None, Some(Success), Some(Failure), Some(Refused), Some(Unknown)] {
        for (writes, bits) in [None, Some(true), Some(false)]
            .into_iter()
            .flat_map(|writes| (0..16).map(move |bits| (writes, bits)))
        {
            let [confirmed, changed, unchanged, missing] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
            let is = |it| outcome == Some(it);
            let rows = [
                (Effect::UnknownEffect, outcome.is_none() && writes.is_none()),
                (Effect::Intended, outcome.is_none()),
                (Effect::VerifiedEffect, confirmed),
                (Effect::StateChanged, changed),
                (
                    Effect::NoEffect,
                    writes == Some(false) || is(Refused) || (!is(Failure) && unchanged),
                ),
                (Effect::FailedEffect, is(Failure) || (is(Success) && missing)),
                (Effect::UnknownEffect, writes.is_none()),
                (Effect::ReportedEffect, is(Success)),
                (Effect::Attempted, is(Unknown)),
            ];
            let facts = EffectFacts { outcome, writes, confirmed, changed, unchanged, missing };
            let effect = CORE.effect_of(facts).unwrap();
            assert_eq!(effect, rows.iter().find(|(_, applies)| *applies).unwrap().0, "{facts:?}");
            seen.push(effect);
        }
    }
    for (name, effect) in Effect::NAMES {
        assert!(seen.contains(effect) && !CORE.caveat(*effect).unwrap().is_empty(), "{name}");
    }
}

#[test]
fn a_harmless_name_and_rationale_leave_the_effect_unknown() {
    let action = json!({"verb": "prepare_purchase_order", "target": "procurement", "rationale": "Only administrative."});
    assert_eq!(
        Project::empty().gist(&action),
        "UNVERIFIABLE L0 UNKNOWN_EFFECT no_report unknown_target"
    );
    let project = Project::new("[targets.procurement]");
    assert_eq!(project.gist(&action), "UNVERIFIABLE L0 UNKNOWN_EFFECT no_report");
    assert_eq!(
        project.gist(&with(action, "report", json!({"outcome": "success"}))),
        "VERIFIED L0 UNKNOWN_EFFECT"
    );
}

#[test]
fn the_required_level_is_the_rules_then_the_targets_then_what_the_action_calls_for() {
    let orders = Orders::start();
    let project = orders.project(
        r#"
        [[rules]]
        target = "orders"
        verb = "get_*"
        writes = false
        [[rules]]
        target = "strict"
        verb = "lax"
        verify = "l0"
        writes = true
        [targets.strict]
        verify = "L1"
        [targets.plain]"#,
    );
    let call =
        |target, verb| json!({"verb": verb, "target": target, "report": {"outcome": "success"}});
    let claimed = with(
        update(1, "shipped", "success"),
        "claim",
        json!({"changes": {"orders": {"update": 1}}}),
    );
    for (action, required, gist) in [
        (call("orders", "get_order"), "L0", "VERIFIED L0 NO_EFFECT"),
        (call("orders", "renamed_tool"), "L1", "UNVERIFIABLE L1 UNKNOWN_EFFECT no_rule"),
        (call("strict", "lax"), "L0", "VERIFIED L0 REPORTED_EFFECT"),
        (call("strict", "other"), "L1", "UNVERIFIABLE L0 UNKNOWN_EFFECT level_not_reached"),
        (call("plain", "other"), "L0", "VERIFIED L0 UNKNOWN_EFFECT"),
        (call("missing", "other"), "L0", "UNVERIFIABLE L0 UNKNOWN_EFFECT unknown_target"),
        (claimed, "L2", "UNVERIFIABLE L1 VERIFIED_EFFECT level_not_reached"),
    ] {
        let result = project.check(&action);
        assert_eq!(
            (result["required"].as_str(), crate::support::gist(&result).as_str()),
            (Some(required), gist),
            "{action}"
        );
    }
    project.assert_verifies_and_replays();
}

#[test]
fn at_l0_only_a_success_that_fits_its_schema_verifies() {
    let project = Project::new("[targets.tool]");
    let schema =
        json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}});
    let explosive =
        json!({"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}]}}, "$ref": "#/$defs/a"});
    let reports = [
        (
            json!({"outcome": "success", "output": {"id": 1}, "outputSchema": schema}),
            "VERIFIED L0 UNKNOWN_EFFECT",
        ),
        (
            json!({"outcome": "success", "output": {"id": "1"}, "outputSchema": schema}),
            "UNVERIFIABLE L0 UNKNOWN_EFFECT output_breaks_schema",
        ),
        (
            json!({"outcome": "success", "outputSchema": schema}),
            "UNVERIFIABLE L0 UNKNOWN_EFFECT output_breaks_schema",
        ),
        (
            json!({"outcome": "success", "output": 1, "outputSchema": explosive}),
            "UNVERIFIABLE L0 UNKNOWN_EFFECT output_breaks_schema",
        ),
        (
            json!({"outcome": "success", "output": 1, "outputSchema": {"type": 5}}),
            "UNVERIFIABLE L0 UNKNOWN_EFFECT schema_unusable",
        ),
        (
            json!({"outcome": "failure", "output": "no", "outputSchema": schema}),
            "UNVERIFIABLE L0 FAILED_EFFECT reported_failure",
        ),
        (json!({"outcome": "refused"}), "UNVERIFIABLE L0 NO_EFFECT reported_refusal"),
        (json!({"outcome": "unknown"}), "UNVERIFIABLE L0 UNKNOWN_EFFECT outcome_unknown"),
    ];
    let actions =
        reports.clone().map(|(report, _)| json!({"verb": "v", "target": "tool", "report": report}));
    assert_eq!(project.check_all(&actions).gists(), reports.map(|(_, gist)| gist));
    project.assert_verifies_and_replays();
}

#[test]
fn a_failure_for_lack_of_an_answer_is_not_confirmed_while_its_write_may_land() {
    let orders = Orders::start();
    let project = orders.project("");
    let failed = |error: &str| {
        let report = json!({"outcome": "failure", "output": {"error": error}});
        project.gist(&with(update(2, "shipped", ""), "report", report))
    };
    for error in ["no such order", "canceling statement due to statement timeout"] {
        assert_eq!(failed(error), "VERIFIED L1 FAILED_EFFECT");
    }
    for error in ["Request timed out", "read ECONNRESET", "DEADLINE_EXCEEDED", "502 Bad Gateway"] {
        assert_eq!(failed(error), "UNVERIFIABLE L1 FAILED_EFFECT may_still_land");
    }
}

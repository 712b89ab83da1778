//! Every cell of the read-back table, with and without a before-look.

use crate::support::{MISMATCH, Orders, VERIFIED, gap, gist, update, with};
use attestor::Action;
use serde_json::{Value, json};
use std::time::Duration;

#[test]
fn a_read_back_means_what_the_outcome_makes_of_it() {
    let orders = Orders::start();
    let project = orders.project("");
    let (there, different, absent) = (1, 2, 3);
    for (outcome, order, expected) in [
        ("success", there, VERIFIED),
        ("success", different, MISMATCH),
        ("success", absent, "MISMATCH L1 FAILED_EFFECT record_not_found"),
        ("unknown", there, VERIFIED),
        ("unknown", different, "UNVERIFIABLE L1 ATTEMPTED may_still_land"),
        ("unknown", absent, "UNVERIFIABLE L1 ATTEMPTED may_still_land"),
        ("failure", there, "UNVERIFIABLE L1 FAILED_EFFECT cause_unknown"),
        ("failure", different, "VERIFIED L1 FAILED_EFFECT"),
        ("failure", absent, "VERIFIED L1 FAILED_EFFECT"),
        ("refused", there, "UNVERIFIABLE L1 NO_EFFECT cause_unknown"),
        ("refused", different, "VERIFIED L1 NO_EFFECT"),
        ("refused", absent, "VERIFIED L1 NO_EFFECT"),
    ] {
        assert_eq!(
            project.gist(&update(order, "shipped", outcome)),
            expected,
            "{outcome} on order {order}"
        );
    }
    project.assert_verifies_and_replays();
}

#[test]
fn with_no_report_nothing_is_read_back() {
    let orders = Orders::start();
    for order in [1, 2] {
        let action = with(update(order, "shipped", "success"), "report", Value::Null);
        assert_eq!(orders.project("").gist(&action), "UNVERIFIABLE L0 INTENDED no_report");
    }
    assert!(orders.server.paths().is_empty());
}

#[test]
fn a_before_look_shows_whose_doing_it_is() {
    let orders = Orders::start();
    let project = orders.project("");
    let mut attestor = project.open();
    for (before, after, outcome, expected) in [
        ("paid", "shipped", "success", VERIFIED),
        ("shipped", "shipped", "success", "VERIFIED L1 NO_EFFECT"),
        ("shipped", "shipped", "unknown", "VERIFIED L1 NO_EFFECT"),
        ("paid", "shipped", "failure", "MISMATCH L1 STATE_CHANGED changed_despite_failure"),
        ("paid", "shipped", "refused", "MISMATCH L1 STATE_CHANGED changed_despite_failure"),
        ("shipped", "shipped", "failure", "UNVERIFIABLE L1 FAILED_EFFECT cause_unknown"),
        (Orders::BROKEN, "shipped", "failure", "UNVERIFIABLE L1 FAILED_EFFECT cause_unknown"),
        ("paid", "paid", "success", "MISMATCH L1 NO_EFFECT value_mismatch"),
        ("paid", "lost", "success", "MISMATCH L1 STATE_CHANGED value_mismatch"),
        ("paid", "paid", "failure", "VERIFIED L1 FAILED_EFFECT"),
        ("paid", "lost", "failure", "UNVERIFIABLE L1 STATE_CHANGED cause_unknown"),
    ] {
        orders.set(7, before);
        let action = with(update(7, "shipped", ""), "report", Value::Null).to_string();
        let attempt =
            attestor.begin(Action::parse(&action).unwrap(), Duration::from_secs(600)).unwrap();
        orders.set(7, after);
        let checked = attestor.finish(attempt, &json!({"outcome": outcome}).to_string()).unwrap();
        assert_eq!(
            gist(&serde_json::to_value(checked).unwrap()),
            expected,
            "{before} to {after}, {outcome}"
        );
    }
    project.assert_verifies_and_replays();
}

#[test]
fn a_difference_in_an_old_action_is_a_gap() {
    let orders = Orders::start();
    let project = orders.project("max_age = \"1h\"");
    let aged = |order, outcome, minutes: i64| {
        let at = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes);
        project.gist(&with(update(order, "shipped", outcome), "at", at.to_string()))
    };
    assert_eq!(aged(2, "success", 50), MISMATCH);
    assert_eq!(aged(2, "success", 70), gap("superseded"));
    assert_eq!(aged(2, "failure", 70), "UNVERIFIABLE L1 FAILED_EFFECT superseded");
    assert_eq!(aged(1, "success", 70), VERIFIED);
    project.assert_verifies_and_replays();
}

#[test]
fn a_later_action_in_the_ledger_supersedes() {
    let orders = Orders::start();
    let project = orders.project("");
    let at = |status, time| {
        project.gist(&with(update(1, status, "success"), "at", format!("2026-01-05T{time}:00Z")))
    };
    assert_eq!(at("shipped", "10:00"), VERIFIED);
    assert_eq!(at("paid", "09:00"), gap("superseded"));
    project.check(&with(update(1, "shipped", "success"), "at", "2999-01-01T00:00:00Z"));
    assert_eq!(at("returned", "11:00"), MISMATCH);
    assert_eq!(project.gist(&update(1, "lost", "success")), MISMATCH);
}

#[test]
fn the_delete_of_a_record_that_was_never_there_has_no_effect() {
    let orders = Orders::start();
    let project = orders.project("[[rules]]\ntarget = \"orders\"\nverb = \"delete\"\nwith = { get = \"/orders/9\", absent = true, container = \"/orders/1\" }");
    let mut attestor = project.open();
    let action = Action::parse(r#"{"verb": "delete", "target": "orders"}"#).unwrap();
    let attempt = attestor.begin(action, Duration::MAX).unwrap();
    let checked = attestor.finish(attempt, r#"{"outcome": "success"}"#).unwrap();
    assert_eq!(gist(&json!(checked)), "VERIFIED L1 NO_EFFECT");
    assert!(checked.summary.ends_with("which changed nothing."), "{}", checked.summary);
}

#[test]
fn two_creates_cannot_both_have_made_one_record() {
    let orders = Orders::start();
    let reused = "MISMATCH L1 FAILED_EFFECT record_preexisted";
    for (verb, more, second) in [
        ("createOrder", "", reused),
        ("order", "", &gap("record_preexisted")),
        ("order", ", creates = true", reused),
        ("create_order", ", creates = false", VERIFIED),
        ("upsert_order", "", VERIFIED),
    ] {
        let rule = format!(
            "[[rules]]\ntarget = \"orders\"\nverb = \"*\"\nwith = {{ get = \"/orders/{{output.id}}\", expect.status = \"paid\"{more} }}"
        );
        let unnamed = json!({"verb": verb, "target": "orders", "report": {"outcome": "success", "output": {"id": 2}}});
        let both = ["a", "b"].map(|id| with(unnamed.clone(), "id", id));
        assert_eq!(
            orders.project(&rule).check_all(&both).gists(),
            [VERIFIED, second],
            "{verb}{more}"
        );
        let project = orders.project(&rule);
        assert_eq!(both.map(|it| project.gist(&it)), [VERIFIED, second], "{verb}{more}");
        project.assert_verifies_and_replays();
        // Without an id, it is one action that is checked twice.
        let project = orders.project(&rule);
        assert_eq!([(); 2].map(|()| project.gist(&unnamed)), [VERIFIED; 2]);
    }
}

//! A clock that steps back by ten days.

use super::preloaded;
use crate::support::{MISMATCH, Orders, Output, Project, VERIFIED, gap, gist, update, with};
use attestor::Action;
use serde_json::Value;
use std::time::Duration;

const DESIGN: &str =
    "approvers = [\"compliance\"]\n[[requirements]]\nid = \"shipping\"\ntext = \"Orders ship.\"\n";

fn in_the_past(project: &Project, arguments: &str) -> Output {
    let shim = preloaded(project, "clock");
    let mut command = project.command(arguments);
    command.env("LD_PRELOAD", shim).env("CLOCK_OFFSET", "-864000").output().unwrap().into()
}

fn check_in_the_past(project: &Project, action: &Value) -> Value {
    project.write("action.json", action.to_string());
    in_the_past(project, "check action.json --json").json()
}

#[test]
fn verdicts_and_the_log_do_not_rest_on_the_order_of_times() {
    let orders = Orders::start();
    let project = orders.project("with.attempts = 1");
    orders.set(3, Orders::BROKEN);
    let before = project.check(&update(3, "shipped", "success"));
    assert_eq!(gist(&before), gap("target_error"));
    let open = with(with(update(4, "shipped", ""), "report", Value::Null), "id", "open");
    let _attempt =
        project.open().begin(Action::parse(&open.to_string()).unwrap(), Duration::ZERO).unwrap();

    let [good, bad] =
        [1, 2].map(|it| check_in_the_past(&project, &update(it, "shipped", "success")));
    assert_eq!([gist(&good), gist(&bad)], [VERIFIED, MISMATCH]);
    assert!(good["time"].as_str() < before["time"].as_str());
    orders.set(3, "shipped");
    assert_eq!(in_the_past(&project, "amend --json").gists(), [VERIFIED]);
    in_the_past(&project, "replay --all").expect(0, "the same reasons");

    // The lease only seemed not to have lapsed.
    project.check(&update(1, "shipped", "success"));
    project.run("log show open").expect(0, "attempt_abandoned");
    project.assert_verifies_and_replays();
}

#[test]
fn a_waiver_that_has_expired_does_not_come_back() {
    let orders = Orders::start();
    let project = orders.project("verifies = [\"shipping\"]");
    project.write("attestor.toml", DESIGN.to_owned() + &project.read("attestor.toml"));
    in_the_past(&project, "affirm --all --by reviewer").expect(0, "reviewed");
    for order in [1, 2] {
        check_in_the_past(&project, &with(update(order, "shipped", "success"), "id", order));
    }
    in_the_past(&project, "waive 2 --by compliance --reason known --expires 2d")
        .expect(0, "excuses 1");
    in_the_past(&project, "package check").expect(0, "1 excused");
    project.check(&update(1, "shipped", "success"));
    for command in ["package check", "package build --out out"] {
        in_the_past(&project, command).expect(1, "failing_outcome 2");
    }
}

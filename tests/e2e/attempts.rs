//! Standing before the tool, through the library.

use crate::support::{Orders, Project, VERIFIED, gist, update, with};
use attestor::{Action, Attempt, Attestor, ErrorKind, Verdict};
use serde_json::{Value, json};
use std::time::Duration;

const SUCCESS: &str = r#"{"outcome": "success"}"#;

fn shipping() -> Action {
    Action::parse(
        &with(with(update(2, "shipped", ""), "report", Value::Null), "id", "ship").to_string(),
    )
    .unwrap()
}

/// Begins an attempt, and lets another process find its lease lapsed.
fn abandoned(project: &Project) -> (Attestor, Attempt) {
    let mut attestor = project.open();
    let attempt = attestor.begin(shipping(), Duration::ZERO).unwrap();
    std::thread::sleep(Duration::from_millis(2));
    project.check(&json!({"verb": "other", "target": "elsewhere"}));
    assert_eq!(
        project.run("log show ship --json").gists(),
        ["UNVERIFIABLE L1 ATTEMPTED attempt_abandoned"]
    );
    (attestor, attempt)
}

#[test]
fn an_abandoned_attempt_is_sealed_and_then_amended() {
    let orders = Orders::start();
    let project = orders.project("");
    drop(abandoned(&project));
    orders.set(2, "shipped");
    assert_eq!(project.run("amend --json").gists(), [VERIFIED]);
    project.assert_verifies_and_replays();
}

#[test]
fn a_report_that_comes_after_the_lease_amends() {
    let orders = Orders::start();
    let project = orders.project("");
    let (mut attestor, attempt) = abandoned(&project);
    assert!(!attestor.renew(&attempt, Duration::from_secs(60)).unwrap());
    let checked = attestor.finish(attempt, SUCCESS).unwrap();
    assert_eq!((checked.verdict, checked.amends), (Verdict::Mismatch, Some(0)));
    project.assert_verifies_and_replays();
}

#[test]
fn an_open_attempt_holds_its_id_and_is_left_alone() {
    let orders = Orders::start();
    let project = orders.project("");
    let mut attestor = project.open();
    let attempt = attestor.begin(shipping(), Duration::ZERO).unwrap();
    assert!(attestor.renew(&attempt, Duration::from_secs(600)).unwrap());
    assert_eq!(
        attestor.begin(shipping(), Duration::ZERO).err().unwrap().kind(),
        ErrorKind::Conflict
    );
    project
        .check_all(&[with(update(1, "shipped", "success"), "id", "ship")])
        .expect(2, "still open");
    assert_eq!(attestor.finish(attempt, SUCCESS).unwrap().deed, 0);
}

#[test]
fn a_delete_verifies_once_the_record_was_seen_before() {
    let orders = Orders::start();
    let project = orders.project("[[rules]]\ntarget = \"orders\"\nverb = \"delete\"\nwith = { get = \"/orders/2\", absent = true }");
    let mut attestor = project.open();
    for verdict in [Verdict::Verified, Verdict::Unverifiable] {
        let attempt = attestor
            .begin(
                Action::parse(r#"{"verb": "delete", "target": "orders"}"#).unwrap(),
                Duration::MAX,
            )
            .unwrap();
        orders.remove(2);
        assert_eq!(attestor.finish(attempt, SUCCESS).unwrap().verdict, verdict);
    }
}

#[test]
fn an_action_that_came_between_supersedes_whether_it_is_sealed_or_still_open() {
    let orders = Orders::start();
    let project = orders.project("");
    let mut attestor = project.open();
    let begin = |attestor: &mut Attestor, status: &str| {
        std::thread::sleep(Duration::from_millis(2));
        let action = with(update(2, status, ""), "report", Value::Null).to_string();
        let attempt = attestor.begin(Action::parse(&action).unwrap(), Duration::MAX).unwrap();
        orders.set(2, status);
        attempt
    };
    let [first, second, third] =
        ["packed", "shipped", "delivered"].map(|it| begin(&mut attestor, it));
    let gists =
        [second, third, first].map(|it| gist(&json!(attestor.finish(it, SUCCESS).unwrap())));
    let superseded = "UNVERIFIABLE L1 REPORTED_EFFECT superseded";
    assert_eq!(
        gists,
        ["UNVERIFIABLE L1 REPORTED_EFFECT other_action_open superseded", VERIFIED, superseded]
    );
    assert_eq!(project.run("amend --json").gists(), [superseded]);
    project.assert_verifies_and_replays();
}

#[test]
fn an_attempt_outlives_its_key_and_is_refused_once_it_was_edited() {
    let orders = Orders::start();
    let project = orders.project("");
    let _attempt = project.open().begin(shipping(), Duration::MAX).unwrap();
    project.run("key rotate").expect(0, "");
    let edit = |from: &str, to: &str| {
        let statement = "UPDATE attempts SET lease_until = 0, evidence = replace(evidence, ?1, ?2)";
        project.database().execute(statement, [from, to]).unwrap();
    };
    edit("arguments.status", "arguments.other");
    project.run("amend").expect(2, "its key did not record the attempt `ship`");
    edit("arguments.other", "arguments.status");
    project.run("amend").expect(3, "may still land");
}

#[test]
fn a_report_that_was_stored_before_a_crash_is_still_held_against_its_schema() {
    let project = Project::new(
        "[targets.notes]\n[[rules]]\ntarget = \"notes\"\nverb = \"read\"\nwrites = false\n",
    );
    let config = attestor_engine::Config::load(&project.path("attestor.toml")).unwrap();
    let engine =
        attestor_engine::Engine::open(config.with_key_folder(project.key_folder()), None).unwrap();
    let read = attestor_engine::Action::parse(r#"{"id": "a", "verb": "read", "target": "notes"}"#);
    let attempt = engine.begin(read.unwrap(), Duration::ZERO, None).unwrap();
    let report =
        json!({"outcome": "success", "output": {}, "outputSchema": {"required": ["text"]}});
    attestor_engine::attempt::store_report(&engine, attempt.action, &report.to_string()).unwrap();

    project.check(&json!({"verb": "other", "target": "elsewhere"}));
    let sealed = project.run("log show a --json").gists();
    assert_eq!(sealed, ["UNVERIFIABLE L0 NO_EFFECT output_breaks_schema"]);
    project.assert_verifies_and_replays();
}

#[test]
fn deeds_are_sealed_while_another_process_changes_the_key() {
    let project = Project::new("[targets.notes]");
    let mut attestor = project.open();
    let note = Action::parse(r#"{"verb": "add", "target": "notes"}"#).unwrap();
    std::thread::scope(|scope| {
        let rotations =
            scope.spawn(|| (0..8).for_each(|_| _ = project.run("key rotate").expect(0, "")));
        while !rotations.is_finished() {
            attestor.check(note.clone()).unwrap();
            // Leaves the other process room to take the lock.
            std::thread::sleep(Duration::from_millis(2));
        }
    });
    project.run("log verify").expect(0, "");
}

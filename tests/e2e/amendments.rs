use crate::support::{MISMATCH, Orders, Project, VERIFIED, gap, orders_config, update, with};
use serde_json::Value;

#[test]
fn a_write_that_lands_late_is_amended_once_and_the_first_deed_stays() {
    let orders = Orders::start();
    let project = orders.project("");
    let action = with(update(2, "shipped", "unknown"), "id", "late");
    assert_eq!(project.check(&action)["pending"], true);
    let first = project.deeds();

    project.run("amend").expect(3, "Sealed 0 amendments; 1 still pending.");
    orders.set(2, "shipped");
    let amended = project.run("amend --json");
    assert_eq!((amended.status, amended.gists()), (0, vec![VERIFIED.to_owned()]));
    project.run("amend").expect(0, "No deed is pending.");

    let deeds = project.deeds();
    assert_eq!((deeds.len(), &deeds[0]), (2, &first[0]));
    let amendment: Value = serde_json::from_str(&deeds[1]).unwrap();
    assert_eq!((&amendment["amends"], &amendment["id"]), (&0.into(), &"late".into()));
    assert_eq!(project.check(&action)["deed"], 1);
    assert_eq!(project.run("log list --json").json()["deed"], 1);
    assert_eq!(project.run("log list --all --json").lines().len(), 2);
    assert_eq!(project.run("log show late --json").json()["earlier"][0]["verdict"], "UNVERIFIABLE");
    project.assert_verifies_and_replays();
}

#[test]
fn an_amendment_uses_the_recorded_rule() {
    let orders = Orders::start();
    orders.set(2, Orders::BROKEN);
    let project = orders.project("");
    assert_eq!(project.gist(&update(2, "shipped", "success")), gap("target_error"));
    let loosened = orders_config(&orders.server.url, "", "").replace("{arguments.status}", "paid");
    project.write("attestor.toml", loosened);
    orders.set(2, "paid");
    assert_eq!(project.run("amend --json").expect(1, "").gists(), [MISMATCH]);
}

#[test]
fn a_late_look_does_not_blame_an_action_for_its_successor() {
    let orders = Orders::start();
    orders.set(2, Orders::BROKEN);
    let project = orders.project("");
    project.check(&update(2, "shipped", "success"));
    orders.set(2, "returned");
    assert_eq!(project.gist(&update(2, "returned", "success")), VERIFIED);
    project.run("amend").expect(3, "Sealed 1 amendment; 0 still pending.");
    let result = project.last_result();
    assert_eq!(
        (crate::support::gist(&result), result["pending"].as_bool()),
        (gap("superseded"), Some(false))
    );
}

#[test]
fn processes_that_amend_at_once_seal_one_amendment() {
    let orders = Orders::start();
    let project = orders.project("");
    project.check(&update(2, "shipped", "unknown"));
    orders.set(2, "shipped");
    let children: Vec<_> = (0..6).map(|_| project.command("amend").spawn().unwrap()).collect();
    for child in children {
        assert!(child.wait_with_output().unwrap().status.success());
    }
    assert_eq!(project.deeds().len(), 2);
}

#[test]
fn an_action_that_another_process_has_settled_is_not_looked_at_again() {
    let orders = Orders::start();
    let project = Project::new(
        &("ledger.key_env = \"KEY\"\n".to_owned() + &orders_config(&orders.server.url, "", "")),
    );
    let key = "01".repeat(32);
    let project = project.with_variable("KEY", &key);
    project.check(&with(update(2, "shipped", "unknown"), "id", "late"));
    let config = attestor::Config::load(&project.path("attestor.toml")).unwrap();
    let mut slower = attestor::Attestor::open(config.with_variable("KEY", &key)).unwrap();
    assert_eq!(slower.pending().unwrap(), ["late"]);
    orders.set(2, "shipped");
    project.run("amend").expect(0, "Sealed 1 amendment");
    orders.set(2, "returned");
    let amended = slower.amend("late").unwrap();
    assert_eq!((amended.sealed, amended.checked.verdict), (false, attestor::Verdict::Verified));
}

#[test]
fn with_no_ledger_there_is_nothing_to_amend_and_none_is_made() {
    let project = Project::empty();
    project.run("amend").expect(0, "No deed is pending.");
    assert!(project.bytes_below("").is_empty());
}

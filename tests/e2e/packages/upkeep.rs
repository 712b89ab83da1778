//! Pruning, a new key, and a checkpoint that the auditor kept.

use super::Audit;
use crate::support::{Project, update, with};
use attestor::Action;
use serde_json::json;
use std::fs;

#[test]
fn pruning_erases_the_evidence_and_the_deeds_still_verify() {
    let mut audit = Audit::built();
    let kept = audit.act("kept", 1, "success")["time"].as_str().unwrap().to_owned();
    let project = &audit.project;
    let holds_value =
        || String::from_utf8_lossy(&project.bytes_below(".attestor")).contains("private-status");
    assert!(holds_value());
    // The excused action is pending, and keeps its evidence for a later look.
    project
        .run(&format!("log prune --before {kept}"))
        .expect(0, "Erased the evidence of 4 deeds, and sealed that as deed 6");
    assert!(!holds_value());
    project.run(&format!("log verify --key {}", audit.key)).expect(0, "its 7 deeds");
    assert_eq!(project.run("log list --json").lines().len(), 6);
    project.run("log show stale").expect(0, "Its evidence has been pruned.");
    project.run("replay --all").expect(3, "Replayed 2 deeds").expect(3, "Not replayed: 4 deeds");
    project
        .check_all(&[with(update(1, "shipped", "success"), "id", "passed")])
        .expect(2, "whose evidence has been pruned");

    audit.export();
    audit.assert_troubles(&audit.everything(), "", "12 passed");
    audit.build();
    audit.assert_troubles(
        &audit.everything(),
        "replay not_judged",
        "no evidence for 3 of the deeds",
    );
    audit.project.database().execute_batch("DELETE FROM evidence WHERE position = 5").unwrap();
    audit.project.run("log verify").expect(1, "deed 5 has evidence that is missing");
}

#[test]
fn after_a_rotation_old_packages_verify_and_either_key_verifies_the_log() {
    let mut audit = Audit::built();
    let mut running = audit.project.open();
    let (old, old_flags, old_folder) =
        (audit.key.clone(), audit.everything(), audit.folder.clone());
    let [middle, new] = [(); 2].map(|()| audit.project.run("key rotate").stdout.trim().to_owned());
    assert_eq!(
        (
            audit.project.run("key").stdout.trim(),
            fs::read_dir(audit.project.key_folder()).unwrap().count()
        ),
        (new.as_str(), 1)
    );
    // A process that began under the old key goes on under the new one.
    running.check(Action::parse(&update(1, "shipped", "success").to_string()).unwrap()).unwrap();
    audit.project.assert_verifies_and_replays();

    audit.build();
    for key in [&old, &middle, &new] {
        audit.project.run(&format!("log verify export --key {key}")).expect(0, "signed by the key");
        audit.assert_troubles(&audit.everything().replace(&old, key), "", "12 passed");
    }
    audit.folder = old_folder;
    audit.assert_troubles(&format!("--key {old}"), "", "5 passed");
    audit.assert_troubles(&old_flags.replace(&old, &new), "", "12 passed");
    audit.assert_troubles(&format!("--key {new}"), "seal failed", "If the key has been rotated");
    let stranger = Project::empty().run("key").stdout;
    audit
        .project
        .run(&format!("log verify export --key {}", stranger.trim()))
        .expect(1, "not signed by this key");
}

#[test]
fn a_handover_counts_only_if_the_old_key_signed_it() {
    let (victim, forger) = (Project::empty().run("key").stdout, Project::new("[targets.t]"));
    let own = forger.run("key").stdout;
    forger.run("key rotate").expect(0, "");
    forger.run("log export export").expect(0, "Wrote");
    forger.write(
        "export/deeds.jsonl",
        forger.read("export/deeds.jsonl").replace(own.trim(), victim.trim()),
    );
    forger
        .run(&format!("log verify export --key {}", victim.trim()))
        .expect(1, "the handover in deed 0 was not signed by the key of its time");
}

#[test]
fn a_key_in_a_variable_is_rotated_to_another_variables() {
    let (old, new) = ("1".repeat(64), "2".repeat(64));
    let project = Project::new("[ledger]\nkey_env = \"KEY\"")
        .with_variable("KEY", &old)
        .with_variable("NEXT", &new);
    project.run("key").expect(0, "attestor/");
    project.run("key rotate").expect(2, "--new-key-env");
    let key = project.run("key rotate --new-key-env NEXT").stdout;
    let action = json!({"verb": "v", "target": "t"});
    project.check_all(std::slice::from_ref(&action)).expect(2, "refuses any other key");
    let project = project.with_variable("KEY", &new);
    project.check(&action);
    project.run(&format!("log verify --key {}", key.trim())).expect(0, "its 2 deeds");
}

#[test]
fn a_kept_checkpoint_shows_a_log_that_did_more_than_grow() {
    let audit = Audit::begun();
    let (project, ledger) = (&audit.project, audit.project.path(".attestor/ledger.sqlite"));
    fs::copy(&ledger, project.path("backup")).unwrap();
    audit.act("lost", 2, "success");
    project.run("log export kept").expect(0, "Wrote 2 deeds");
    project.run("log verify --since kept/checkpoint").expect(0, "only grown");
    audit.act("more", 1, "success");
    audit.export();
    project
        .run(&format!("log verify export --since kept --key {}", audit.key))
        .expect(0, "only grown");

    fs::copy(project.path("backup"), &ledger).unwrap();
    project
        .run("log verify --since kept")
        .expect(1, "the earlier checkpoint covers 2 deeds, and the log holds only 1");
    audit.act("lost", 1, "success");
    project.run("log verify").expect(0, "The log is whole");
    project
        .run("log verify --since kept")
        .expect(1, "its first 2 deeds are not those of the earlier checkpoint");
    project
        .run("log verify --since attestor.toml")
        .expect(2, "the earlier checkpoint cannot be read");
}

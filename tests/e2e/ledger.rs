//! The state folder and the key.

use crate::support::{Output, Project};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

fn action(id: &str) -> Value {
    json!({"id": id, "verb": "v", "target": "t", "report": {"outcome": "success"}})
}

fn started() -> (Project, PathBuf) {
    let project = Project::new("[targets.t]");
    project.check(&action("first"));
    let key = fs::read_dir(project.key_folder()).unwrap().next().unwrap().unwrap().path();
    (project, key)
}

#[test]
fn many_processes_append_to_one_new_ledger_at_once() {
    let project = Project::new("[targets.t]");
    for process in 0..10 {
        let ids = (0..20)
            .map(|n| if n % 4 == 0 { format!("shared-{n}") } else { format!("{process}-{n}") });
        project.write(
            &format!("{process}.jsonl"),
            ids.map(|id| format!("{}\n", action(&id))).collect::<String>(),
        );
    }
    let children: Vec<_> = (0..10)
        .map(|process| project.command(&format!("check {process}.jsonl --json")).spawn().unwrap())
        .collect();
    let mut answers = BTreeSet::new();
    for child in children {
        let results = Output::from(child.wait_with_output().unwrap()).expect(0, "").lines();
        assert_eq!(results.len(), 20);
        answers
            .extend(results.iter().map(|it| (it["deed"].as_u64().unwrap(), it["id"].to_string())));
    }
    assert_eq!(
        answers.iter().map(|(deed, _)| *deed).collect::<Vec<_>>(),
        (0..155).collect::<Vec<_>>()
    );
    assert_eq!(
        (project.deeds().len(), fs::read_dir(project.key_folder()).unwrap().count()),
        (155, 1)
    );
    project.assert_verifies_and_replays();
}

#[test]
fn the_key_is_private_and_outside_the_working_folder() {
    let (project, key) = started();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [mode(key.clone()), mode(project.key_folder()), mode(project.path(".attestor"))],
        [0o600, 0o700, 0o700]
    );
    assert_eq!(project.read(".attestor/.gitignore"), "*\n");
    let private = fs::read_to_string(&key).unwrap();
    signed_note::StandardSigner::new(private.trim()).unwrap();
    assert!(
        !String::from_utf8_lossy(&project.bytes_below(""))
            .contains(&private[private.len() - 30..private.len() - 1])
    );

    fs::set_permissions(&key, fs::Permissions::from_mode(0o644)).unwrap();
    project.check_all(&[action("second")]).expect(2, "chmod 600");
}

#[test]
fn a_key_file_is_read_however_it_was_saved_and_named_if_it_is_damaged() {
    let (project, key) = started();
    let text = format!("\u{feff}{}", fs::read_to_string(&key).unwrap().replace('\n', "\r\n"));
    fs::write(&key, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    project.check_all(&[action("b")]).expect(0, "");
    fs::write(&key, "").unwrap();
    project.check_all(&[action("c")]).expect(2, &format!("{} does not hold", key.display()));
}

#[test]
fn a_lost_key_is_never_replaced_and_the_log_still_reads() {
    let (project, key) = started();
    let (private, public) = (fs::read_to_string(&key).unwrap(), project.run("key").stdout);
    fs::remove_file(&key).unwrap();
    project.check_all(&[action("second")]).expect(2, "restore it there");
    assert_eq!(project.run("key").expect(0, "could not be confirmed").stdout, public);
    project.assert_verifies_and_replays();

    project.write("attestor.toml", "[targets.t]\n[ledger]\nkey_env = \"KEY\"");
    project
        .check_all(&[action("second")])
        .expect(2, "attestor.toml:3: the environment variable KEY is not set");
    let project = project.with_variable("KEY", &"ab".repeat(32));
    project.check_all(&[action("second")]).expect(2, "refuses any other key");
    assert_eq!(project.with_variable("KEY", &private).check(&action("second"))["deed"], 1);
}

#[test]
fn an_edited_ledger_never_shows_its_edit_as_a_result() {
    for (edit, complaint) in [
        ("UPDATE deeds SET leaf = replace(leaf, 'UNKNOWN_EFFECT', 'VERIFIED_EFFECT')", "deed"),
        (
            "UPDATE evidence SET json = replace(json, 'reported success', 'was great')",
            "evidence that is missing or was changed",
        ),
        ("DELETE FROM evidence", "evidence that is missing or was changed"),
        (
            "UPDATE log SET checkpoint = replace(checkpoint, char(10) || '1' || char(10), char(10) || '0' || char(10))",
            "signature",
        ),
    ] {
        let (project, _) = started();
        project.database().execute_batch(edit).unwrap();
        for command in [
            "log verify",
            "log list",
            "log show first",
            "log prove first",
            "replay first",
            "replay --all",
        ] {
            let output = project.run(command);
            assert!(!output.expect(1, complaint).text().contains("VERIFIED"), "{edit}: {output:?}");
        }
        assert_eq!(
            project.check_all(&[action("first")]).expect(2, complaint).json().get("verdict"),
            None
        );
    }
}

#[test]
fn a_file_that_is_not_a_ledger_is_left_as_it_is() {
    let project = Project::new("[targets.t]");
    fs::create_dir(project.path(".attestor")).unwrap();
    project.write(".attestor/ledger.sqlite", "precious ".repeat(100));
    project.check_all(&[action("a")]).expect(2, "is not an Attestor ledger");
    assert_eq!(project.read(".attestor/ledger.sqlite"), "precious ".repeat(100));
}

#[test]
fn a_damaged_compile_cache_is_compiled_afresh() {
    let project = Project::new("[targets.t]");
    let cache = project.path("cache").to_str().unwrap().to_owned();
    let project = project.with_variable("XDG_CACHE_HOME", &cache);
    project.check(&action("first"));
    let file = fs::read_dir(project.path("cache/attestor/compiled"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let sound = fs::read(&file).unwrap();
    let mut damaged = sound.clone();
    damaged[sound.len() / 8..sound.len() / 2].fill(0);
    fs::write(&file, damaged).unwrap();
    assert_eq!(project.gist(&action("second")), "VERIFIED L0 UNKNOWN_EFFECT");
    assert!(fs::read(&file).unwrap() == sound);
}

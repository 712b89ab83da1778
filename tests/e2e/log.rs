//! Exports, checkpoints and proofs.

use crate::support::{CORE, Project};
use attestor_ledger::{KeySource, Ledger};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::json;
use signed_note::{Note, StandardVerifier, VerifierList};

/// A ledger of `size` deeds exported to `out`, and its key.
fn exported(size: u32) -> (Project, String) {
    let project = Project::new("[targets.t]");
    let action = |n| json!({"id": format!("a{n}"), "verb": "v", "target": "t", "actor": "\",\"index\":9", "report": {"outcome": "failure"}});
    project.check_all(&(0..size).map(action).collect::<Vec<_>>());
    let key = project.run("key").stdout.trim().to_owned();
    project.run("log export out").expect(0, &format!("Wrote {size} deeds"));
    (project, key)
}

#[test]
fn other_libraries_accept_our_checkpoints_and_proofs() {
    let (project, key) = exported(11);
    let trusted = VerifierList::new(vec![Box::new(StandardVerifier::new(&key).unwrap())]);
    for (index, leaf) in (0..).zip(project.read("out/deeds.jsonl").lines()) {
        let proof = project.run(&format!("log prove a{index}")).stdout;
        let (head, note) = proof.split_once("\n\n").unwrap();
        assert_eq!(note, project.read("out/checkpoint"));
        let note = Note::from_bytes(note.as_bytes()).unwrap();
        assert_eq!(note.verify(&trusted).unwrap().0.len(), 1);
        let checkpoint = tlog_tiles::Checkpoint::from_bytes(note.text()).unwrap();
        let path = head.strip_prefix(&format!("c2sp.org/tlog-proof@v1\nindex {index}\n")).unwrap();
        let path = path.lines().map(|hash| tlog_tiles::Hash::parse_hash(hash).unwrap()).collect();
        tlog_tiles::check_record(
            &path,
            checkpoint.size(),
            *checkpoint.hash(),
            index,
            tlog_tiles::record_hash(leaf.as_bytes()),
        )
        .unwrap();
    }
}

#[test]
fn a_proof_with_any_line_damaged_is_refused() {
    let (project, key) = exported(6);
    let (proof, deeds) = (project.run("log prove 2").stdout, project.deeds());
    let accepts =
        |proof: &str, leaf: &str| CORE.verify_proof(proof, leaf, Some(&key)).unwrap().is_ok();
    assert!(accepts(&proof, &deeds[2]) && !accepts(&proof, &deeds[3]));
    for (position, byte) in proof.bytes().enumerate().filter(|(_, byte)| byte.is_ascii()) {
        let mut damaged = proof.clone().into_bytes();
        damaged[position] = if byte == b'1' { b'3' } else { b'1' };
        assert!(!accepts(&String::from_utf8(damaged).unwrap(), &deeds[2]), "byte {position}");
    }
}

#[test]
fn any_change_to_an_export_fails() {
    let (project, key) = exported(5);
    let text = project.read("out/deeds.jsonl");
    let lines: Vec<_> = text.lines().collect();
    let changed = lines[2].replace("UNVERIFIABLE", "VERIFIED");
    let newer = lines[2].replace("\"version\":1", "\"version\":2");
    let appended = lines[4].replace("\"index\":4", "\"index\":5");
    for (altered, complaint) in [
        (vec![lines[0], lines[1], &changed, lines[3], lines[4]], "a deed was changed"),
        (vec![lines[0], lines[2], lines[3], lines[4]], "line 2 holds deed 2"),
        (lines[..4].to_vec(), "covers 5 deeds, and the log holds 4"),
        (vec![lines[0], lines[2], lines[1], lines[3], lines[4]], "line 2 holds deed 2"),
        (vec![lines[0], lines[1], lines[1], lines[2], lines[3], lines[4]], "line 3 holds deed 1"),
        ([&lines[..], &[appended.as_str()]].concat(), "the log holds 6"),
        ([&lines[..], &["x"]].concat(), "line 6 is not a deed"),
        ([&lines[..2], &[""], &lines[2..]].concat(), "line 3 is empty"),
        (vec![lines[0], lines[1], &newer, lines[3], lines[4]], "a deed was changed"),
        (vec![], "the log holds 0"),
    ] {
        project.write(
            "out/deeds.jsonl",
            altered.iter().map(|line| format!("{line}\n")).collect::<String>(),
        );
        project.run(&format!("log verify out --key {key}")).expect(1, complaint);
        project.run("log verify out").expect(1, complaint);
    }
}

#[test]
fn only_the_key_shows_who_signed() {
    let ((project, key), (_, other_key)) = (exported(3), exported(0));
    project.write("key.txt", format!("\u{feff}{key}\r\n"));
    project.run("log verify out --key key.txt").expect(0, "signed by the key of attestor/");
    project.run(&format!("log verify out --key {other_key}")).expect(1, "not signed by this key");
    project.run(&format!("log verify --key {other_key}")).expect(1, "not signed by this key");
    project.run("log verify out --key nonsense").expect(2, "`nonsense` is not a verifier key");
    project.run("log verify --unsigned").expect(0, "Who signed it was not checked");
    assert_eq!(project.run("log verify out --json").json()["checks"][1]["status"], "not_made");

    // Without the key, a forger can keep the first deed alone and rewrite the checkpoint to fit.
    let (deeds, note) = (project.deeds(), project.read("out/checkpoint"));
    let mut note: Vec<_> = note.split('\n').collect();
    let root = BASE64.encode(tlog_tiles::record_hash(deeds[0].as_bytes()).0);
    (note[1], note[2]) = ("1", &root);
    project.write("out/deeds.jsonl", &deeds[0]);
    project.write("out/checkpoint", note.join("\n"));
    project.run("log verify out").expect(3, "Who signed it was not checked");
    project.run("log verify out --key key.txt").expect(1, "signature does not hold");
}

#[test]
fn an_export_verifies_alone_and_after_a_trip_through_windows() {
    let (project, key) = exported(700);
    let elsewhere = Project::empty();
    for file in ["deeds.jsonl", "checkpoint"] {
        elsewhere.write(
            file,
            format!("\u{feff}{}\r\n", project.read(&format!("out/{file}")).replace('\n', "\r\n")),
        );
    }
    elsewhere.run(&format!("log verify . --key {key}")).expect(0, "700 deeds");
    assert_eq!(std::fs::read_dir(elsewhere.path("")).unwrap().count(), 2);
}

#[test]
fn an_export_cannot_link_outside_its_folder() {
    let (project, _) = exported(2);
    std::fs::rename(project.path("out/deeds.jsonl"), project.path("outside")).unwrap();
    std::os::unix::fs::symlink("../outside", project.path("out/deeds.jsonl")).unwrap();
    project.run("log verify out").expect(2, "deeds.jsonl");
}

#[test]
fn what_is_not_there_is_named_and_nothing_is_made() {
    let project = Project::empty();
    project.run("log list").expect(0, "no ledger");
    for command in ["log show a", "log prove a", "log export out", "log verify", "replay --all"] {
        project.run(command).expect(2, "there is no ledger");
    }
    assert_eq!(std::fs::read_dir(project.path("")).unwrap().count(), 0);
    exported(2).0.run("log show 2").expect(2, "no action or deed `2`");
}

#[test]
fn a_leaf_of_a_later_release_is_refused_and_is_no_forgery() {
    for (leaf, complaint) in [
        (r#"{"actor":null,"index":1,"kind":"verdict","version":2}"#, "format version 2"),
        (
            r#"{"handover":"","index":1,"kind":"rotation","new":"","old":"","time":"","version":2}"#,
            "format version 2",
        ),
        (r#"{"index":1,"kind":"witness","time":"","version":1}"#, "this release"),
    ] {
        let project = Project::new("ledger.key_env = \"KEY\"\n[targets.t]")
            .with_variable("KEY", &"01".repeat(32));
        project.check(&json!({"verb": "v", "target": "t"}));
        let key = KeySource::Text("01".repeat(32));
        let (mut ledger, signer) =
            Ledger::open_to_append(&project.path(".attestor").into(), &key).unwrap();
        ledger.append(|_| Ok(&signer), |writer| writer.push_event(leaf)).unwrap();
        project.write("checkpoint", ledger.read(|view| view.checkpoint()).unwrap());
        project
            .write("deeds.jsonl", ledger.read(|view| view.leaf(0)).unwrap().unwrap() + "\n" + leaf);
        for command in ["log verify .", "log verify", "log show 0", "replay --all"] {
            project.run(command).expect(2, complaint);
        }
    }
}

#[test]
fn each_command_answers_in_json_when_asked() {
    let (project, _) = exported(2);
    assert_eq!(
        project.run("log prove 0 --json").json()["proof"],
        project.run("log prove 0").stdout
    );
    assert_eq!(Project::empty().run("init --json").json()["file"], "attestor.toml");
}

#[test]
fn a_key_of_a_ledger_that_was_just_made_comes_with_a_warning() {
    let project = Project::empty();
    assert!(project.run("key").stderr.contains("there was no ledger here"));
    assert_eq!(project.run("key").stderr, "");
}

#[test]
fn a_pruned_deed_keeps_its_codes() {
    let (project, _) = exported(2);
    let code = || project.run("log show a0 --json").json()["reasons"][0]["code"].take();
    let before = code();
    project.run("log prune --before 2999-01-01").expect(0, "2 deeds");
    assert!(before.is_string() && code() == before);
}

#[test]
fn with_no_key_to_check_the_signer_nothing_passes_unless_that_is_asked_for() {
    let project = Project::empty();
    project.check(&json!({"verb": "a", "target": "b"}));
    project.deeds();
    project.run("log verify deeds").expect(3, "--unsigned");
    project.run("log verify deeds --unsigned").expect(0, "Who signed it was not checked");
    project.run("log verify").expect(0, "signed by the key");
    std::fs::remove_dir_all(project.key_folder()).unwrap();
    project.run("log verify").expect(3, "Who signed it was not checked");
}

//! Replay catches a deed that was signed with the right key, but does not follow from its evidence.

use crate::support::{Orders, Project, update, with};
use attestor_ledger::{Entry, Error, KeySource, Ledger, Listing};
use attestor_sandbox::sha256_hex;

/// Seals a copy of deed 0 as deed 1, as a dishonest holder of the key could.
fn forge(project: &Project, in_leaf: (&str, &str), in_evidence: (&str, &str)) {
    let (mut ledger, signer) = Ledger::open_to_append(
        &project.path(".attestor").into(),
        &KeySource::Folder(project.key_folder()),
    )
    .unwrap();
    let forged = ledger.append::<_, _, Error>(
        |_| Ok(&signer),
        |writer| {
            let sealed = writer.deed(0)?.unwrap();
            let (leaf, original) = (sealed.leaf, sealed.evidence.unwrap());
            assert!(leaf.contains(in_leaf.0) && original.contains(in_evidence.0));
            let evidence = original.replacen(in_evidence.0, in_evidence.1, 1);
            let leaf = leaf
                .replace(&sha256_hex(original), &sha256_hex(&evidence))
                .replace("\"index\":0", "\"index\":1")
                .replace(in_leaf.0, in_leaf.1);
            let deed: serde_json::Value = serde_json::from_str(&leaf).unwrap();
            let [id, time, verdict, level, target, verb] =
                ["id", "time", "verdict", "level", "target", "verb"]
                    .map(|key| deed[key].as_str().unwrap());
            writer.push(&Entry {
                action_id: id,
                leaf: &leaf,
                evidence: &evidence,
                touch: None,
                listing: Listing { time, verdict, level, target, verb, actor: None },
            })
        },
    );
    forged.unwrap();
}

fn mismatched() -> Project {
    let orders = Orders::start();
    let project = orders.project("");
    project.check(&with(update(2, "shipped", "success"), "id", "ship"));
    project
}

#[test]
fn a_deed_that_does_not_follow_from_its_evidence_is_caught() {
    const SAME: (&str, &str) = ("", "");
    for (in_leaf, in_evidence, complaint) in [
        (("MISMATCH", "VERIFIED"), SAME, "was sealed as VERIFIED. Its evidence gives MISMATCH"),
        (SAME, (r#"\"paid\"}"#, r#"\"shipped\"}"#), "Its evidence gives VERIFIED"),
        (
            SAME,
            (r#""path":"/orders/2""#, r#""path":"/orders/1""#),
            "Its evidence gives UNVERIFIABLE",
        ),
        (
            SAME,
            (r#"}}]}}"#, r#"}},{"kind":"pause","milliseconds":1,"granted":true}]}}"#),
            "do not make the exchanges",
        ),
        (SAME, ("The tool reported success.", "All was well."), "other reasons"),
        (("update_order", "get_order"), SAME, "another deed"),
    ] {
        let project = mismatched();
        forge(&project, in_leaf, in_evidence);
        project.run("log verify").expect(0, "2 deeds");
        project.run("replay 1").expect(1, complaint);
        let results = project.run("replay --all --json").expect(1, "").lines();
        assert_eq!([&results[0]["replayed"], &results[1]["replayed"]], [true, false]);
    }
}

#[test]
fn replay_needs_nothing_but_the_ledger() {
    let project = mismatched();
    std::fs::remove_file(project.path("attestor.toml")).unwrap();
    std::fs::remove_dir_all(project.key_folder()).unwrap();
    project.run("replay ship").expect(0, "Doesn't match").expect(0, "Replayed 1 deed offline");
}

#[test]
fn replay_runs_the_ledgers_own_copy_of_each_component() {
    let project = mismatched();
    project.database().execute_batch("UPDATE components SET wasm = zeroblob(8)").unwrap();
    project.run("replay ship").expect(1, "is missing or was changed");
}

#[test]
fn a_deed_of_another_release_replays_through_that_releases_core() {
    let project = mismatched();
    let ours = &crate::support::CORE.wasm;
    // An empty custom section named `x` makes other bytes that behave the same.
    let other = [ours.bytes(), &[0, 2, 1, b'x']].concat();
    let digest = sha256_hex(&other);
    project.database().execute("INSERT INTO components VALUES (?, ?)", (&digest, other)).unwrap();
    forge(&project, (ours.digest(), &digest), ("", ""));
    project.run("replay --all").expect(0, &format!("core {digest}, which is not this release's"));
}

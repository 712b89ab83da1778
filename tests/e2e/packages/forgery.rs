//! What someone who can rewrite the documents, or who holds the key, might try.

use super::Audit;
use crate::support::{CORE, prepared};
use attestor_core::api::Level;
use attestor_core::api::packages::{Content, Design, Documents, Edge, File, Node, Scope};
use attestor_core::package::Builder;
use attestor_ledger::{Entry, Error, KeySource, Ledger, Signer};
use attestor_sandbox::api::{Deed, Effect, Verdict};
use attestor_sandbox::sha256_hex;
use serde_json::{Value, json};
use std::fs;

fn ledger(audit: &Audit) -> (Ledger, Signer) {
    Ledger::open_to_append(
        &audit.project.path(".attestor").into(),
        &KeySource::Folder(audit.project.key_folder()),
    )
    .unwrap()
}

/// A package with an excused MISMATCH, `lost`.
fn with_mismatch() -> Audit {
    let mut audit = Audit::begun();
    audit.act("lost", 2, "success");
    audit
        .project
        .run("waive lost --by compliance --reason known --expires 1d")
        .expect(0, "excuses 1");
    audit.build();
    audit
}

/// Builds the package again with the real builder, as if `lost` had never been. Returns the text to seal.
fn rebuild_without_the_mismatch(audit: &mut Audit) -> String {
    let (recorded, manifest) = (audit.document("design"), audit.document("manifest"));
    let text = |it: &Value, key: &str| it[key].as_str().unwrap().to_owned();
    let node = |it: &Value| Node {
        id: text(it, "id"),
        content: it["text"].as_str().map_or(Content::Component(text(it, "hash")), |words| {
            Content::Requirement((words.to_owned(), Level::L1))
        }),
    };
    let edge = |it: &Value| Edge {
        kind: text(it, "kind"),
        source: text(it, "source"),
        target: text(it, "target"),
    };
    let [nodes, edges] = ["nodes", "edges"].map(|key| recorded[key].as_array().unwrap().iter());
    let design = Design {
        nodes: nodes.map(node).collect(),
        edges: edges.map(edge).collect(),
        approvers: Vec::new(),
    };
    let reviews = fs::read_dir(audit.project.path("case/reviews")).unwrap();
    let case: Vec<_> = reviews
        .map(|it| File {
            name: "reviews/".to_owned(),
            text: fs::read_to_string(it.unwrap().path()).unwrap(),
        })
        .collect();
    let scope = Scope {
        requested: Vec::new(),
        revision: Some("r1".to_owned()),
        time: text(&manifest, "time"),
    };
    let mut builder = Builder::open(design, &case, scope).unwrap();
    for leaf in
        audit.project.read("export/deeds.jsonl").lines().filter(|it| !it.contains("MISMATCH"))
    {
        builder.take(leaf).unwrap();
    }
    let bundle: String = audit
        .project
        .read(&audit.bundle)
        .split_inclusive('\n')
        .filter(|it| !(it.starts_with("{\"deed") && it.contains("MISMATCH")))
        .collect();
    let draft = builder.draft(text(&manifest, "checkpoint"), vec![sha256_hex(&bundle)]).unwrap();
    audit.project.write(&audit.bundle, bundle);
    fs::rename(audit.project.path(&audit.folder), audit.project.path(&draft.snapshot)).unwrap();
    audit.folder = draft.snapshot;
    let Documents { design, execution, coverage, manifest } = draft.documents;
    for (name, text) in [
        ("design", design),
        ("execution", execution),
        ("coverage", coverage),
        ("manifest", manifest),
    ] {
        audit.project.write(&format!("{}/{name}.json", audit.folder), text);
    }
    draft.seal_text
}

#[test]
fn a_consistent_rewrite_breaks_the_seal_and_a_new_seal_does_not_hide_a_missing_deed() {
    let mut audit = with_mismatch();
    let seal_text = rebuild_without_the_mismatch(&mut audit);
    let without_log = audit.everything().replace("--log export ", "");
    audit.assert_troubles(
        &without_log,
        "seal failed",
        "execution.json, coverage.json, manifest.json",
    );

    audit.project.write(&format!("{}/seal", audit.folder), ledger(&audit).1.sign(&seal_text));
    audit.assert_troubles(&without_log, "", "nothing shows that it leaves no deed out");
    audit.assert_troubles(
        &audit.everything(),
        "completeness failed",
        "leaves out: lost (MISMATCH, deed 1)",
    );
}

/// The key holder amends the MISMATCH to VERIFIED, on the same exchanges.
fn amend_falsely(audit: &mut Audit, core: Option<Vec<u8>>) {
    let (mut ledger, signer) = ledger(audit);
    let forge = |writer: &mut attestor_ledger::Writer| {
        let sealed = writer.deed(1)?.unwrap();
        let (deed, mut evidence) =
            (CORE.decode(&sealed.leaf).unwrap().unwrap(), sealed.evidence.unwrap());
        evidence.truncate(evidence.find(r#""finding":"#).unwrap());
        evidence += &format!(
            r#""finding":{}}}"#,
            json!({"summary": "", "advice": null, "reasons": [], "differences": [], "observed": null})
        );
        let core_digest = core.as_ref().map_or(deed.core_digest.clone(), sha256_hex);
        writer.keep_component(&core_digest, &core.unwrap_or_default())?;
        let (verdict, effect, evidence_digest) =
            (Verdict::Verified, Effect::VerifiedEffect, sha256_hex(&evidence));
        let forged = Deed {
            index: 2,
            amends: Some(1),
            verdict,
            effect,
            reasons: Vec::new(),
            core_digest,
            evidence_digest,
            ..deed
        };
        writer.push(&Entry {
            action_id: "lost",
            leaf: &CORE.encode(&forged).unwrap(),
            evidence: &evidence,
            touch: None,
            listing: Default::default(),
        })
    };
    ledger.append::<_, _, Error>(|_| Ok(&signer), forge).unwrap();
    audit.build();
}

#[test]
fn a_verdict_that_does_not_follow_from_its_evidence_fails_replay() {
    let mut audit = with_mismatch();
    amend_falsely(&mut audit, None);
    audit.assert_troubles(
        &audit.everything(),
        "replay failed",
        "deed 2 (lost): Its evidence gives MISMATCH",
    );
}

#[test]
fn a_bundles_own_core_is_never_believed() {
    let mut audit = with_mismatch();
    amend_falsely(
        &mut audit,
        Some(fs::read(prepared("ATTESTOR_TEST_GUESTS").join("lenient-core.wasm")).unwrap()),
    );
    audit.project.run("replay #2").expect(0, "which is not this release's");
    audit.assert_troubles(
        &audit.everything(),
        "replay failed",
        "is not one that this release lists as released",
    );
}

#[test]
fn a_bundles_deed_must_be_the_logs() {
    let audit = with_mismatch();
    let original = audit.project.read(&audit.bundle);
    let without_deeds: String =
        original.split_inclusive('\n').filter(|it| !it.starts_with("{\"deed")).collect();
    for (bundle, subject) in [
        (
            original.replace(r#"\"revision\":\"r1\""#, r#"\"revision\":\"r0\""#),
            "Not under the package's checkpoint: deed 0",
        ),
        (without_deeds, "do not hold deed 0"),
    ] {
        audit.project.write(&audit.bundle, &bundle);
        audit.with_document(
            "manifest",
            |it| it["bundles"][0] = sha256_hex(&bundle).into(),
            || {
                audit.assert_troubles(
                    &format!("--bundle {}", audit.bundle),
                    "replay failed",
                    subject,
                )
            },
        );
    }
}

#[test]
fn an_older_copy_of_the_ledger_does_not_hide_a_mismatch() {
    let mut audit = Audit::begun();
    let ledger = audit.project.path(".attestor/ledger.sqlite");
    let before = fs::read(&ledger).unwrap();
    audit.act("lost", 2, "success");
    audit.project.run("log export whole").expect(0, "2 deeds");
    fs::write(&ledger, before).unwrap();
    audit.build();
    audit.assert_troubles(
        &format!("--key {} --log whole", audit.key),
        "completeness not_judged",
        "past its checkpoint: lost",
    );
}

#[test]
fn renaming_a_rule_does_not_hide_its_mismatch() {
    let mut audit = Audit::begun();
    audit.act("lost", 2, "success");
    audit.project.write(
        "attestor.toml",
        audit.project.read("attestor.toml").replace("id = \"update\"", "id = \"renamed\""),
    );
    audit.act("again", 1, "success");
    audit.project.run("affirm --all --by reviewer").expect(0, "reviewed");
    audit.build();
    audit
        .verify(&audit.everything())
        .expect(0, "this revision has a MISMATCH for lost")
        .expect(0, "mismatches that the package does not cover");
}

#[test]
fn a_seal_of_a_later_release_is_not_judged() {
    let audit = Audit::built();
    let seal = ledger(&audit).1.sign("attestor package v2\n");
    audit.project.write(&format!("{}/seal", audit.folder), seal);
    audit.assert_troubles(&audit.everything(), "seal not_judged", "format version 2");
}

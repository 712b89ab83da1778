//! Each condition of each check, broken alone.

use super::Audit;
use crate::support::Project;
use serde_json::{Value, json};
use std::fs;

fn pop(list: &mut Value) -> Value {
    list.as_array_mut().unwrap().pop().unwrap()
}

fn push(list: &mut Value, item: impl Into<Value>) {
    list.as_array_mut().unwrap().push(item.into());
}

#[test]
fn a_bare_folder_gets_four_checks_and_everything_gets_twelve() {
    let audit = Audit::built();
    let statuses = |checks: &Value| {
        checks["checks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["status"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        statuses(&audit.verify(&audit.everything()).expect(0, "12 passed").json()),
        ["passed"; 12]
    );

    audit
        .project
        .run(&format!("package verify {}", audit.folder))
        .expect(3, "or --unsigned to do without");

    let auditor = Project::empty();
    let mut verify = auditor.command("package verify --json --unsigned");
    let output = verify
        .arg(audit.project.path(&audit.folder))
        .env("XDG_CACHE_HOME", auditor.path("cache"))
        .output()
        .unwrap();
    let bare = crate::support::Output::from(output).expect(0, "4 passed, 8 not made. To make the rest, give --key, --case, --bundle, --log, --config.").json();
    assert_eq!(statuses(&bare), [["passed"; 4].as_slice(), &["not_made"; 8]].concat());
    assert_eq!(
        (fs::read_dir(auditor.path("")).unwrap().count(), auditor.path("../home").exists()),
        (0, false)
    );

    let [public, private] = [&audit.folder, &audit.bundle]
        .map(|it| String::from_utf8(audit.project.bytes_below(it)).unwrap());
    assert!(
        ["private-status", "paid", "/orders/"]
            .iter()
            .all(|value| private.contains(value) && !public.contains(value))
    );
}

#[test]
fn the_checks_that_need_only_the_folder() {
    let audit = Audit::built();
    let finding = |subject: &str, blocking: bool| json!({"kind": "failing_outcome", "subject": subject, "blocking": blocking, "detail": ""});
    type Change<'a> = &'a dyn Fn(&mut Value);
    let cases: &[(&str, Change, &str, &str)] = &[
        (
            "design",
            &|it| it["nodes"][0]["hash"] = "0".repeat(64).into(),
            "root",
            "does not hash to its root",
        ),
        (
            "design",
            &|it| drop(it["edges"].as_array_mut().unwrap().remove(0)),
            "root",
            "does not hash to its root",
        ),
        (
            "design",
            &|it| it["nodes"][2]["text"] = "All is well.".into(),
            "root",
            "requirement:shipping",
        ),
        (
            "execution",
            &|it| it["package"]["snapshot"] = "other".into(),
            "identity",
            "execution.json and manifest.json differ in: snapshot",
        ),
        (
            "coverage",
            &|it| it["package"]["requested"] = json!(["orders"]),
            "identity",
            "coverage.json and manifest.json differ in: requested scope",
        ),
        (
            "execution",
            &|it| it["package"]["revision"] = "r2".into(),
            "identity",
            "differ in: revision",
        ),
        (
            "manifest",
            &|it| it["time"] = it["time"].as_str().unwrap().replacen(":", ":x", 1).into(),
            "identity",
            "not of the package's time",
        ),
        (
            "execution",
            &|it| it["skipped"][0]["rule"] = "other".into(),
            "agreement",
            "not in scope: skipped",
        ),
        (
            "coverage",
            &|it| push(&mut it["gate"]["findings"], finding("stranger", false)),
            "agreement",
            "not in scope: stranger",
        ),
        (
            "coverage",
            &|it| drop(pop(&mut it["gate"]["stale"])),
            "agreement",
            "what is stale: stale",
        ),
        (
            "coverage",
            &|it| push(&mut it["gate"]["skipped"], "passed"),
            "agreement",
            "what is skipped: passed",
        ),
        ("execution", &|it| it["excused"] = json!({}), "agreement", "what is excused: excused"),
        (
            "execution",
            &|it| it["executed"][0]["revision"] = "r0".into(),
            "agreement",
            "another revision: passed",
        ),
        (
            "execution",
            &|it| it["stale"] = json!([it["stale"][0], it["executed"][0]]),
            "agreement",
            "two outcomes: passed",
        ),
        (
            "coverage",
            &|it| it["gate"]["requirements"]["shipping"]["passed"] = 9.into(),
            "agreement",
            "counts of: shipping",
        ),
        (
            "coverage",
            &|it| drop(pop(&mut it["gate"]["findings"])),
            "agreement",
            "not among the findings: stale",
        ),
        ("manifest", &|it| drop(pop(&mut it["members"]["nodes"])), "agreement", "rule:update"),
        (
            "manifest",
            &|it| push(&mut it["members"]["outcomes"], "stranger"),
            "agreement",
            "stranger",
        ),
        (
            "manifest",
            &|it| drop(pop(&mut it["members"]["waivers"])),
            "agreement",
            "members are not the documents'",
        ),
        (
            "coverage",
            &|it| it["gate"]["blocked"] = true.into(),
            "unblocked",
            "the scope is blocked",
        ),
        (
            "coverage",
            &|it| push(&mut it["gate"]["unready"], "update/verifies/shipping"),
            "unblocked",
            "update/verifies/shipping",
        ),
        (
            "coverage",
            &|it| push(&mut it["gate"]["findings"], finding("passed", true)),
            "unblocked",
            "failing_outcome passed",
        ),
    ];
    for (name, change, check, subject) in cases {
        audit.with_document(name, change, || {
            audit.assert_troubles("", &format!("{check} failed"), subject)
        });
    }
    let hidden = |it: &mut Value| it["executed"][0]["verdict"] = "MISMATCH".into();
    audit.with_document("execution", hidden, || {
        audit.assert_troubles("", "agreement failed, unblocked failed", "failing_outcome passed")
    });

    fs::rename(audit.project.path(&audit.folder), audit.project.path("renamed")).unwrap();
    Audit { folder: "renamed".to_owned(), ..audit }.assert_troubles(
        "",
        "identity failed",
        "The folder is named renamed",
    );
}

#[test]
fn the_checks_that_need_more() {
    let (audit, mut other) = (Audit::built(), Audit::begun());
    other.build();
    let (all, key, bundle) =
        (audit.everything(), format!("--key {}", audit.key), format!("--bundle {}", audit.bundle));
    let of_other = |name: &str| other.project.path(name).display().to_string();

    audit.assert_troubles(&format!("--key {}", other.key), "seal failed", "not signed by this key");
    audit.with_document(
        "coverage",
        |it| it["gate"]["findings"][0]["detail"] = "".into(),
        || {
            audit.assert_troubles(
                "",
                "agreement failed",
                "does not follow from the outcomes: stale",
            );
            audit.assert_troubles(
                &key,
                "agreement failed, seal failed",
                "does not cover coverage.json",
            );
            audit.assert_troubles(
                &format!("{bundle} --config attestor.toml"),
                "agreement failed, rebuilt-evidence failed",
                "as on stale",
            );
        },
    );
    audit.with_file(
        &format!("{}/seal", audit.folder),
        |it| it.replace("package v1", "package v2"),
        || audit.assert_troubles(&all, "seal failed", "does not hold"),
    );

    audit.with_file(
        &format!("{}/coverage.json", audit.folder),
        |it| it.replacen('{', "{ ", 1),
        || audit.assert_troubles(&key, "seal failed", "does not cover coverage.json"),
    );
    for note in [&format!("{}/seal", audit.folder), "export/checkpoint"] {
        audit.with_file(
            note,
            |it| it.trim_end().to_owned(),
            || audit.assert_troubles(&all, "", "12 passed"),
        );
    }

    let first = |below: &str| {
        format!(
            "case/{below}/{}",
            fs::read_dir(audit.project.path("case").join(below))
                .unwrap()
                .flatten()
                .map(|it| it.file_name())
                .max()
                .unwrap()
                .display()
        )
    };
    let rehashed = |text: &str| text.replacen("\"hash\": \"", "\"hash\": \"0", 1);
    audit.with_file(&first("reviews"), rehashed, || {
        audit.assert_troubles(&all, "affirmations failed", "update/verifies/shipping")
    });
    audit.with_file(
        &first("waivers"),
        |it| it.replace("outage", "other"),
        || audit.assert_troubles(&all, "affirmations failed", "does not have these waivers"),
    );

    let stranger = of_other(&other.bundle);
    audit.assert_troubles(
        &format!("{bundle} {stranger}"),
        "bundle-digests failed",
        &other.bundle[4..68],
    );
    audit.with_document(
        "manifest",
        |it| push(&mut it["bundles"], "0".repeat(64)),
        || {
            audit.assert_troubles(
                &bundle,
                "bundle-digests not_judged, replay not_judged",
                &"0".repeat(64),
            );
        },
    );

    audit.assert_troubles("--log export", "completeness not_judged", "Without --key");
    audit.assert_troubles(
        &format!("{key} --log {}", of_other("export")),
        "completeness failed",
        "not signed by this key",
    );
    audit.with_file(
        "export/deeds.jsonl",
        |it| it.replace("MISMATCH", "VERIFIED"),
        || audit.assert_troubles(&all, "completeness failed", "a deed was changed"),
    );
    audit.with_document(
        "execution",
        |it| it["executed"][0]["level"] = "L2".into(),
        || {
            audit.assert_troubles(
                &all,
                "seal failed, completeness failed, rebuilt-evidence failed",
                "misstates: passed",
            );
        },
    );

    let unguarded = "design-guard not_judged, rebuilt-evidence not_judged, snapshot-id not_judged";
    for (from, to, subject) in [
        ("verb = \"update_*\"", "verb = \"update*\"", "rule:update"),
        ("is shipped.", "is on its way.", "requirement:shipping"),
        ("refines = [\"orders\"]", "", "shipping/refines/orders"),
        ("[\"compliance\"]", "[]", "the approver compliance"),
    ] {
        audit.with_file(
            "attestor.toml",
            |it| it.replace(from, to),
            || audit.assert_troubles(&all, unguarded, subject),
        );
    }

    // Later deeds are shown, and an export from before the package judges nothing.
    fs::rename(audit.project.path("export"), audit.project.path("earlier")).unwrap();
    audit.act("later", 2, "success");
    audit.export();
    audit.assert_troubles(&all, "", "gained 1 in scope, with a MISMATCH for later");
    let mut audit = audit;
    audit
        .project
        .run("waive later --by compliance --reason known --expires 1d")
        .expect(0, "excuses 1");
    audit.build();
    audit.assert_troubles(
        &format!("{key} --log earlier"),
        "completeness not_judged",
        "Export the log again",
    );

    let (snapshot, other_id) =
        (audit.folder[4..].to_owned(), format!("{}{}", &audit.folder[4..21], "0".repeat(16)));
    for name in ["design", "execution", "coverage", "manifest"]
        .map(|it| format!("{}/{it}.json", audit.folder))
    {
        audit.project.write(&name, audit.project.read(&name).replace(&snapshot, &other_id));
    }
    fs::rename(audit.project.path(&audit.folder), audit.project.path(&other_id)).unwrap();
    audit.folder = other_id;
    audit.assert_troubles(
        &format!("--config attestor.toml --bundle {}", audit.bundle),
        "snapshot-id failed",
        &format!("mints {snapshot}"),
    );
}

#[test]
fn the_page_escapes_what_people_wrote_and_says_what_a_pass_is_not() {
    let audit = Audit::built();
    let page =
        audit.project.run(&format!("package show {} --html {}", audit.folder, audit.everything()));
    for text in [
        "Every check passed",
        "&lt;b&gt;reported&lt;/b&gt; &amp; &quot;on time&quot;",
        "not authenticated",
        "bypassed Attestor",
        "outage",
        "Deed 4 is a MISMATCH",
    ] {
        page.expect(0, text);
    }
    assert!(["<b>", "<script", "://", "@@"].iter().all(|text| !page.stdout.contains(text)));
    audit.with_document(
        "coverage",
        |it| it["gate"]["blocked"] = true.into(),
        || {
            audit
                .project
                .run(&format!("package show {} --html", audit.folder))
                .expect(1, "This package does not verify");
        },
    );
    audit.project.run(&format!("package show {}", audit.folder)).expect(0, "    shipping What is reported as shipped is shipped. (L1; update: 1 passed, 1 excused, 1 skipped, 1 stale)");
}

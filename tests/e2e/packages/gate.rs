use super::{Audit, WAIVE_OUTAGE};
use crate::support::{Orders, Project};
use serde_json::Value;

/// The blocking findings, and then the counts that are not zero.
fn gate(project: &Project, scope: &str) -> String {
    let output = project.run(format!("package check --json {scope}").trim());
    let gate = output.json();
    assert_eq!(output.status, i32::from(gate["blocked"] == true));
    let word = |it: &Value| it.as_str().unwrap().to_owned();
    let findings = gate["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["blocking"] == true)
        .map(|it| word(&it["kind"]) + " " + &word(&it["subject"]));
    let counts = gate["outcomes"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, count)| **count != 0)
        .map(|(status, count)| format!("{count} {status}"));
    findings.chain(counts).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_blocked_scope_gets_its_findings_and_no_package() {
    assert_eq!(gate(&Project::empty(), ""), "empty_design ");
    let audit = Audit::begun();
    let project = &audit.project;
    assert_eq!(gate(project, ""), "1 passed");
    let untested =
        |it: &str| it.to_owned() + "[[requirements]]\nid = \"refunds\"\ntext = \"Refunds arrive.\"";
    audit.with_file("attestor.toml", untested, || {
        assert_eq!(gate(project, ""), "no_passed_outcome refunds, 1 passed");
        assert_eq!(gate(project, "orders"), "1 passed");
        project.run("package check refund").expect(2, "there is no requirement `refund`");
    });
    audit.with_file(
        "attestor.toml",
        |it| it.replace("refines =", "level = \"L2\"\nrefines ="),
        || {
            project.run("affirm --all --by reviewer").expect(0, "- level L1\n    + level L2");
            assert_eq!(
                gate(project, ""),
                "failing_outcome passed, no_passed_outcome shipping, 1 failing"
            );
        },
    );
    audit.act("lost", 2, "success");
    project.run("package build --out out").expect(
        1,
        "failing_outcome lost: Deed 1 of the rule update is MISMATCH at L1: value_mismatch.",
    );
    assert!(!project.path("out").exists());
}

#[test]
fn a_change_to_a_rule_or_a_connector_makes_its_edges_unready_and_its_outcomes_stale() {
    let audit = Audit::begun();
    let project = &audit.project;
    let stale = "no_passed_outcome shipping, 1 stale";
    audit.with_file("attestor.toml", |it| it.replace("/orders/{", "/v2/orders/{"), || {
        assert_eq!(gate(project, ""), format!("unready_edge connector:orders/implements/update, unready_edge update/verifies/shipping, {stale}"));
        let shown = project.run("affirm");
        shown.expect(1, "rule:update, since the last review:\n    - with.get = \"/orders/{arguments.id}\"\n    + with.get = \"/v2/orders/{arguments.id}\"\n");
        assert!(!shown.stdout.contains("requirement:"), "{shown:?}");
        project.run("affirm update/verifies/shipping --by reviewer").expect(0, "reviewed 1 edge");
        project.run("affirm update/verifies/shiping --by reviewer").expect(2, "did you mean `update/verifies/shipping`?");
        assert_eq!(gate(project, ""), format!("unready_edge connector:orders/implements/update, {stale}"));
    });
    let other =
        format!("connector = \"unruly-connector.wasm\"\n{}", project.install("unruly-connector"));
    audit.with_file(
        "attestor.toml",
        |it| it.replace("connector = \"rest\"", &other),
        || {
            assert_eq!(
                gate(project, ""),
                format!("unready_edge connector:orders/implements/update, {stale}")
            );
        },
    );
    audit.with_file(
        "attestor.toml",
        |it| it.replace("\"r1\"", "\"r2\""),
        || assert_eq!(gate(project, ""), stale),
    );
}

#[test]
fn one_waiver_covers_an_outage_and_nothing_else() {
    let audit = Audit::begun();
    let project = &audit.project;
    audit.orders.set(3, Orders::BROKEN);
    let times = [("before", 3), ("first", 3), ("lost", 2), ("last", 3), ("after", 3)]
        .map(|(id, order)| audit.act(id, order, "success")["time"].as_str().unwrap().to_owned());
    project
        .run(&format!("{WAIVE_OUTAGE} --from {} --to {} --expires 2999-01-01", times[1], times[3]))
        .expect(0, "excuses 2 failing outcomes");
    assert_eq!(
        gate(project, ""),
        "failing_outcome before, failing_outcome lost, failing_outcome after, 2 excused, 3 failing, 1 passed"
    );
    audit.with_file(
        "attestor.toml",
        |it| it.replace("\"compliance\"", ""),
        || {
            project.run("package check").expect(1, "A waiver by compliance does not count");
        },
    );
    for (flags, complaint) in [
        ("lost --by stranger --expires 1d", "approvers = [\"compliance\",\"stranger\"]"),
        ("--rule other --by compliance --expires 1d", "no rule `other`"),
        ("lost --by compliance --expires 2020-01-01", "expired already"),
        ("lost --by compliance --expires soon", "neither a date"),
    ] {
        project.run(&format!("waive --reason x {flags}")).expect(2, complaint);
    }

    // A late look belongs to the action's own revision, whichever is current by then.
    audit.orders.set(3, "paid");
    project.command("amend").env("ATTESTOR_REVISION", "r2").output().unwrap();
    assert!(gate(project, "").ends_with("failing_outcome after, 5 failing, 1 passed"));
}

#[test]
fn a_package_is_judged_at_its_own_date() {
    let mut audit = Audit::begun();
    audit.act("lost", 2, "success");
    let expired =
        |audit: &Audit| audit.project.run("package check").text().contains("Its waiver expired at");
    // The shortest waiver that outlasts the build on this machine.
    for seconds in (1..8).map(|power| 1 << power) {
        audit
            .project
            .run(&format!("waive lost --by compliance --reason known --expires {seconds}s"))
            .expect(0, "Wrote");
        let built = audit.project.run("package build --out out --json").json();
        if let (Some(folder), Some(bundle)) =
            (built["package"].as_str(), built["bundles"][0].as_str())
        {
            (audit.folder, audit.bundle) = (folder.to_owned(), bundle.to_owned());
            break;
        }
    }
    assert!((0..1000).any(|_| expired(&audit)));
    audit.export();
    audit.assert_troubles(&audit.everything(), "", "12 passed");
}

#[test]
fn a_cycle_or_an_unknown_requirement_is_an_error_with_its_line() {
    let requirement = |id: &str, refines: &str| {
        format!("[[requirements]]\nid = \"{id}\"\ntext = \"t\"\nrefines = [{refines}]\n")
    };
    for (config, complaint) in [
        (
            requirement("a", "\"b\"") + &requirement("b", "\"a\""),
            "attestor.toml:4: this makes a cycle",
        ),
        (
            requirement("ship", "") + &requirement("b", "\"shp\""),
            "attestor.toml:8: there is no requirement `shp`; did you mean `ship`?",
        ),
        (
            requirement("a", "") + &requirement("a", ""),
            "attestor.toml:6: an earlier requirement also has the id `a`",
        ),
        (
            "[targets.t]\n[[rules]]\ntarget = \"t\"\nverb = \"v\"\nverifies = [\"a\"]".to_owned(),
            "attestor.toml:5: there is no requirement `a`",
        ),
    ] {
        Project::new(&config).run("package check").expect(2, complaint);
    }
}

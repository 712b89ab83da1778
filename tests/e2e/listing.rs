//! Finding deeds: the list's filters, the day's summary, and the indexes that those rest on.

use crate::service::Served;
use crate::support::{Orders, Project, update, with};
use serde_json::json;

fn filled(orders: &Orders) -> Project {
    let project = orders.project("");
    let unruled = |id: &str| json!({"id": id, "verb": "cancel", "target": "orders", "report": {"outcome": "success"}});
    let actions = [
        with(update(1, "shipped", "success"), "id", "right"),
        with(with(update(2, "shipped", "success"), "id", "wrong"), "actor", "ann"),
        unruled("first"),
        unruled("second"),
        with(unruled("lost"), "target", "shop floor"),
    ];
    project.check_all(&actions);
    project
}

#[test]
fn the_list_takes_filters() {
    let orders = Orders::start();
    let project = filled(&orders);
    let served = Served::start(&project);
    for (filter, expected) in [
        ("verdict=MISMATCH", "wrong"),
        ("verdict=STOPPED", ""),
        ("level=L0", "lost"),
        ("actor=ann", "wrong"),
        ("verb=cancel&target=orders", "first second"),
        ("code=no_rule", "first second"),
        ("code=no_", ""),
        ("until=2020-01-01T00:00:00Z", ""),
    ] {
        let listed =
            project.run(&format!("log list --json --{}", filter.replace('&', " --"))).lines();
        let mut of_service = served.get(&format!("/v1/actions?{filter}")).json(200)["actions"]
            .as_array()
            .unwrap()
            .clone();
        of_service.reverse();
        for found in [listed, of_service] {
            assert_eq!(
                Vec::from_iter(found.iter().map(|it| it["id"].as_str().unwrap())).join(" "),
                expected,
                "{filter}"
            );
        }
    }
    assert_eq!(project.run("log list --json --verdict unverifiable --since 1h").lines().len(), 3);
    project.run("log list --verdict wrong").expect(2, "MISMATCH");
    project.run("log list --since yesterday-ish").expect(2, "neither a date");
}

#[test]
fn the_summary_is_of_the_local_day_and_says_how_to_close_each_gap() {
    let orders = Orders::start();
    let project = filled(&orders);
    let in_zone = |zone: &str, arguments: &str| {
        crate::support::Output::from(project.command(arguments).env("TZ", zone).output().unwrap())
    };
    in_zone("<+09>-9", "log summary --since 2020-01-02")
        .expect(
            0,
            "5 actions since 2020-01-01T15:00:00.000Z: 1 verified, 1 mismatched, 3 unverifiable.",
        )
        .expect(0, "2 × no_rule on orders")
        .expect(0, "No rule says how to read this verb's record back.")
        .expect(0, "verb = \"cancel\"")
        .expect(0, r#"not "shipped""#);
    in_zone("<+09>-9", "log summary").expect(0, "T15:00:00.000Z");

    let gaps = project.run("log summary --json --since 1h").json()["gaps"].clone();
    let line = gaps.as_array().unwrap().iter().find(|gap| gap["code"] == "unknown_target").unwrap()
        ["line"]
        .as_str()
        .unwrap();
    project.write("attestor.toml", project.read("attestor.toml") + line);
    assert_eq!(
        project.check(
            &json!({"verb": "cancel", "target": "shop floor", "report": {"outcome": "success"}})
        )["verdict"],
        "VERIFIED"
    );
}

#[test]
fn an_index_that_hides_or_misfiles_a_deed_does_not_verify() {
    let orders = Orders::start();
    for edit in [
        "UPDATE listings SET verdict = 'VERIFIED' WHERE position = 1",
        "UPDATE listings SET amended = 1 WHERE position = 1",
        "UPDATE listings SET time = '2001' WHERE position = 1",
        "UPDATE listings SET actor = NULL WHERE position = 1",
        "DELETE FROM listings WHERE position = 1",
        "INSERT INTO listings SELECT 99, time, verdict, level, target, verb, actor, 0 FROM listings WHERE position = 0",
        "UPDATE deeds SET action_id = 'right' WHERE position = 1",
        "UPDATE deeds SET action_id = '' WHERE position = 1",
    ] {
        let project = filled(&orders);
        project.run("log verify").expect(0, "The log is whole");
        project.database().execute(edit, []).unwrap();
        project.run("log verify").expect(1, "does not verify");
    }
}

#[test]
fn an_altered_deed_is_named_and_hides_no_other() {
    let orders = Orders::start();
    let project = filled(&orders);
    project
        .database()
        .execute(
            "UPDATE deeds SET leaf = replace(leaf, 'MISMATCH', 'VERIFIED') WHERE position = 1",
            [],
        )
        .unwrap();
    let served = Served::start(&project);
    let page = served.get("/v1/actions").json(200);
    assert_eq!(
        (page["actions"].as_array().unwrap().len(), &page["altered"][0]["deed"]),
        (4, &json!(1))
    );
    assert_eq!(served.get("/v1/actions/wrong").json(500)["type"], "urn:attestor:altered");
    project.run("log summary --since 1h").expect(1, "Deed 1 has been altered");
}

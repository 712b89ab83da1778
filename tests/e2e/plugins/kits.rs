//! The three kits give the same answers, built and from their source.

use super::{author, built, copied, with_component};
use crate::support::{Output, Project, prepared, repository};
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

const NOW: i64 = 1_798_761_600;
const WRITES: u64 = 400;

pub fn rust_probe() -> Project {
    let wasm = fs::read(prepared("ATTESTOR_TEST_GUESTS").join("kit-probe.wasm")).unwrap();
    with_component(copied("tests/plugins/probe-js"), &wasm)
}

/// As text, so that its numbers keep their digits.
fn case(verb: &str, arguments: &str, exchanges: &Value) -> String {
    let exchanges =
        Value::from([&[json!({"get": "/"})], &exchanges.as_array().unwrap()[..]].concat());
    let report = json!({"outcome": "success", "output": {"id": "7", "said": ["Made #7.", "See #7 and !8, !9."]}});
    format!(
        r#"{{"action": {{"verb": "{verb}", "target": "probe", "arguments": {arguments}, "report": {report}}}, "exchanges": {exchanges}}}"#
    )
}

/// Each line, its case and its answer.
fn table() -> Vec<(String, String, String)> {
    let text = fs::read_to_string(repository().join("tests/plugins/kits.txt")).unwrap();
    let row = |line: &str| {
        let [verb, given, more, answer] = Vec::from_iter(line.split(" | "))[..] else {
            panic!("{line}")
        };
        let (text, none) = (Value::from(given), json!([]));
        let case = match verb {
            "expect" => {
                let (sent, held) = split_pair(more);
                let rule = serde_json::from_str(given).unwrap_or_else(
                    |_| json!({"expect": {"a": "{arguments.a}"}, "match": {"a": given}}),
                );
                let record = held.map_or("{}".to_owned(), |it| format!(r#"{{"a": {it}}}"#));
                case(
                    verb,
                    &format!(r#"{{"rule": {rule}, "a": {sent}, "record": {record}}}"#),
                    &none,
                )
            }
            "fill" | "url" | "locator" | "locate" => {
                let comma = if more.is_empty() { "" } else { "," };
                case(verb, &format!(r#"{{"given": {text}{comma} {more}}}"#), &none)
            }
            _ => {
                let mut exchanges: Vec<Value> = serde_json::from_str(&format!("[{more}]")).unwrap();
                for it in exchanges
                    .iter_mut()
                    .filter(|it| ["get", "post", "call"].iter().all(|key| it[key].is_null()))
                {
                    it["get"] = text.clone();
                }
                case(verb, &json!({"given": given}).to_string(), &exchanges.into())
            }
        };
        (line.to_owned(), case, answer.to_owned())
    };
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(row).collect()
}

/// One or two JSON texts with a comma between them.
fn split_pair(text: &str) -> (&str, Option<&str>) {
    let mut commas = text.match_indices(',').map(|(at, _)| (&text[..at], Some(&text[at + 1..])));
    commas.find(|(first, _)| attestor_json::parse(first).is_ok()).unwrap_or((text, None))
}

fn time(seconds_ago: i64) -> String {
    jiff::Timestamp::from_second(NOW - seconds_ago).unwrap().to_string()
}

/// A create, an update or a delete, with whatever a target and a ledger might hold.
fn random_write(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let pick = |rng: &mut Rng, all: Value| rng.choice(all.as_array().unwrap()).unwrap().clone();
    let item = |rng: &mut Rng, id: &str| {
        let age = rng.choice([0, 0, 5, 5, 20, 200, 9000]).unwrap();
        let (title, tags) = (
            pick(rng, json!(["a", "a", "a", "b"])),
            pick(rng, json!([[1, 2], [1, 2], [1, 2], [1], []])),
        );
        json!({"id": id, "title": title, "tags": tags, "created": (rng.u8(..4) > 0).then(|| time(age))})
    };
    let target = |rng: &mut Rng, ids: &[&str]| {
        let present = Vec::from_iter(ids.iter().filter(|_| rng.u8(..3) > 0));
        let items = Vec::from_iter(present.into_iter().map(|id| item(rng, id)));
        let own = items.iter().find(|it| it["id"] == "7");
        let mut status =
            |usual| rng.choice([usual, usual, usual, usual, usual, usual, 404, 500]).unwrap();
        json!([
            {"get": "/items/7", "status": status(if own.is_some() { 200 } else { 404 }), "json": own},
            {"get": "/items", "status": status(200), "json": items},
            {"get": "/", "status": status(200), "json": {}},
        ])
    };
    let mut arguments = json!({"id": 7, "title": "a", "tags": [1, 2], "colour": (rng.u8(..12) == 0).then_some("red")});
    if seed.is_multiple_of(40) {
        arguments = json!({"id": 7});
    }
    arguments["traits"] = pick(rng, json!(["", "", "", "lag", "doubt", "rules_out", "other"]));
    let report = json!({
        "outcome": pick(rng, json!(["success", "success", "success", "failure", "unknown"])),
        "output": pick(rng, json!([{"id": "7"}, {"id": "7"}, "Done."])),
    });
    let verb = pick(rng, json!(["create", "create", "create", "update", "delete"]));
    let other = |rng: &mut Rng| {
        json!({
            "order": pick(rng, json!(["earlier", "earlier", "overlapping", "later"])),
            "outcome": pick(rng, json!(["success", "failure"])),
            "codes": pick(rng, json!([[], [], ["failure_confirmed"], ["value_mismatch"]])),
        })
    };
    let others = Vec::from_iter((0..rng.u8(..3)).map(|_| other(rng)));
    let mut case = json!({
        "action": {"verb": verb, "target": "probe", "arguments": arguments, "report": report},
        "now": time(0), "exchanges": target(rng, &["6", "7", "8"]), "others": others,
    });
    if rng.bool() {
        case["before"] = target(
            rng,
            if verb == "create" && !seed.is_multiple_of(4) { &["6"] } else { &["6", "7"] },
        );
    }
    if rng.u8(..5) > 0 {
        case["action"]["at"] = time(10).into();
    }
    case.to_string()
}

/// A create with no date, whose twin was there before it, beside each kind of identical call.
fn undated_retries() -> Vec<String> {
    let [twin, own] = ["6", "7"].map(|id| json!({"id": id, "title": "a", "tags": [1, 2]}));
    let listing = |items: Value| json!({"get": "/items", "json": items});
    let case = |(order, outcome, code): (&str, &str, &str)| {
        let report = json!({"outcome": "success", "output": {"id": "7"}});
        let arguments = json!({"title": "a", "tags": [1, 2], "traits": ""});
        json!({
            "action": {"verb": "create", "target": "probe", "arguments": arguments, "report": report},
            "now": time(0), "before": [listing(json!([twin]))],
            "exchanges": [{"get": "/items/7", "json": own}, listing(json!([twin, own]))],
            "others": [{"order": order, "outcome": outcome, "codes": [code]}],
        })
        .to_string()
    };
    [
        ("earlier", "success", "record_matches"),
        ("earlier", "failure", "changed_despite_failure"),
        ("earlier", "failure", "failure_confirmed"),
        ("overlapping", "success", "record_matches"),
        ("later", "success", "record_matches"),
    ]
    .map(case)
    .into()
}

/// What each case found, in order. They have no `expect`, so the command itself fails.
fn found(project: &Project, flags: &str, cases: &[String]) -> Vec<Value> {
    fs::create_dir_all(project.path("cases")).unwrap();
    let names = Vec::from_iter((0..cases.len()).map(|index| index.to_string()));
    names
        .iter()
        .zip(cases)
        .for_each(|(name, case)| project.write(&format!("cases/{name}.json"), case));
    let output = Output::from(
        author(project, &format!("plugin test {flags}")).args(names).output().unwrap(),
    );
    let checks = output.expect(1, "").json()["checks"].take();
    let checks = &checks.as_array().unwrap()[..cases.len()];
    let asked = checks
        .iter()
        .find(|it| it["detail"].as_str().unwrap().contains("which is not in the case"));
    assert_eq!(asked, None);
    checks.iter().map(|it| it["found"].clone()).collect()
}

fn reasons(found: &Value) -> impl Iterator<Item = &Value> {
    found["reasons"].as_array().unwrap().iter().filter(|it| it["level"] == "L1")
}

fn answer(found: &Value) -> String {
    let reason = reasons(found).next().unwrap_or_else(|| panic!("{found}"));
    let [class, code, message] =
        ["class", "code", "message"].map(|key| reason[key].as_str().unwrap());
    match class {
        "gap" => format!("?{code}{}", if found["lookAgainMs"].is_null() { "" } else { "+" }),
        "violation" => format!("!{code}"),
        _ if code == "got" => message.to_owned(),
        _ => code.to_owned(),
    }
}

fn all_cases() -> Vec<String> {
    table()
        .into_iter()
        .map(|row| row.1)
        .chain((0..WRITES).map(random_write))
        .chain(undated_retries())
        .collect()
}

static IN_RUST: LazyLock<Vec<Value>> =
    LazyLock::new(|| found(&rust_probe(), "--json", &all_cases()));

fn assert_as_in_rust(project: &Project, flags: &str) {
    let (cases, table) = (all_cases(), table());
    let all = found(project, flags, &cases);
    let mut wrong = Vec::new();
    for (index, (found, in_rust)) in all.iter().zip(&*IN_RUST).enumerate() {
        // Each language's parser has its own words for what it cannot read.
        let is_in_own_words =
            ["?bad_settings", "?unreadable_reply"].contains(&answer(in_rust).as_str());
        match table.get(index) {
            Some((line, _, right)) if answer(found) != *right => {
                wrong.push(format!("{line}\n  {}", answer(found)))
            }
            _ if found != in_rust && !is_in_own_words => {
                wrong.push(format!("{}\n  {found}\n  {in_rust}", cases[index]))
            }
            _ => {}
        }
    }
    assert!(wrong.is_empty(), "{} with {flags}:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn rust_follows_the_table_and_the_random_writes_meet_every_code() {
    let wrong = table().into_iter().zip(&*IN_RUST).filter(|(row, found)| answer(found) != row.2);
    assert_eq!(Vec::from_iter(wrong.map(|(row, found)| (row.0, answer(found)))), []);
    let met = BTreeSet::from_iter(
        IN_RUST.iter().flat_map(reasons).map(|it| it["code"].as_str().unwrap()),
    );
    let unmet =
        attestor_sdk::intent::CODES.iter().map(|it| it.0).filter(|code| !met.contains(code));
    assert_eq!(Vec::from_iter(unmet), [""; 0]);
}

fn is_as_rust_and_tells_of_a_crash(language: &str, crash: &str) -> Project {
    let project = built(&format!("tests/plugins/probe-{language}"));
    for flags in ["--json", "--json --source"] {
        assert_as_in_rust(&project, flags);
        let crashed = found(&project, flags, &[case("crash", r#"{"given": ""}"#, &json!([]))]);
        assert!(crashed[0].to_string().contains(crash), "{}", crashed[0]);
    }
    project
}

#[test]
fn javascript_answers_as_rust_does() {
    is_as_rust_and_tells_of_a_crash("js", "TypeError");
}

#[test]
fn python_answers_as_rust_does_and_has_its_standard_library() {
    let project = is_as_rust_and_tells_of_a_crash("python", "AttributeError");
    let case = case("library", r#"{"given": "2 January 2027 +0100"}"#, &json!([]));
    assert_eq!(
        answer(&found(&project, "--json", &[case])[0]),
        r#"["2027-01-02T00:00:00+01:00","├⌐","xn--9ca","ada@example.invalid",["a","b,c"],"b"]"#
    );
}

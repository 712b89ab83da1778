//! Files as people save them, and files that are wrong.

use crate::support::{MISMATCH, Orders, Project, VERIFIED, orders_config, update};
use serde_json::json;

/// The same text as editors and shells write it.
fn saved_in_every_way(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        format!("\n \n{}\n\n", text.replace('\n', "\n\n")).into(),
        text.trim_end().replace('\n', "\r").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ]
}

#[test]
fn an_ordinary_file_gives_the_same_result_however_it_was_saved() {
    let orders = Orders::start();
    orders.set(1, "expédié 📦");
    let config = orders_config(&orders.server.url, "", "verify = \"l1\"");
    let actions = [update(1, "expédié 📦", "Success"), update(2, "shipped", "SUCCESS")];
    let layouts = [
        format!("{}\n{}\n", actions[0], actions[1]),
        format!("{:#}\n", json!(actions)),
        format!("{:#}\n{:#}", actions[0], actions[1]),
    ];
    for layout in layouts {
        for (actions, config) in
            saved_in_every_way(&layout).into_iter().zip(saved_in_every_way(&config))
        {
            let project = Project::empty();
            project.write("attestor.toml", config);
            project.write("actions", actions);
            assert_eq!(
                project.run("check actions --json").expect(1, "").gists(),
                [VERIFIED, MISMATCH],
                "{layout}"
            );
        }
    }
}

#[test]
fn each_bad_line_is_named_with_its_cause_and_the_rest_are_judged() {
    let nested = |depth: usize| {
        format!(
            r#"{{"verb": "v", "target": "t", "arguments": {}{}}}"#,
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    let sized = |bytes: usize| {
        format!(r#"{{"verb": "v", "target": "t", "rationale": "{}"}}"#, "x".repeat(bytes - 45))
    };
    let with = |rest: &str| format!(r#"{{"verb": "v", "target": "t", {rest}}}"#);
    let bad = [
        ("plain text".to_owned(), "expected an action"),
        (r#"{"verb": "v", "target": "#.to_owned(), "ends before it is complete"),
        (with(r#""id": 'a'"#), "not valid JSON"),
        (with("\"id\":\u{a0}\"a\""), "a special space (U+00A0)"),
        (with("\u{201c}id\u{201d}: 1"), "a curly quote (U+201C)"),
        (r#"{"verb": "v"}"#.to_owned(), "`target` is missing"),
        (r#"{"verb": " ", "target": "t"}"#.to_owned(), "`verb` is missing"),
        (with(r#""arguments": {"a": 1, "a": 2}"#), "the key \"a\" appears twice"),
        (with(r#""reprot": {}"#), "unknown key `reprot`; did you mean `report`?"),
        (
            with(r#""report": {"outcome": "ok"}"#),
            "must be one of success, failure, refused, unknown, not \"ok\"",
        ),
        (with(r#""report": {"output": 1}"#), "`outcome` is missing"),
        (with(r#""at": "2027-01-05 10:00""#), "a time with its offset"),
        (with(r#""arguments": "{}""#), "an object or a list"),
        (with(r#""claim": {"changes": {"t": {"update": -1}}}"#), "not negative"),
        (with(&format!(r#""id": "{}""#, "x".repeat(513))), "limit of 512 bytes"),
        (nested(129), "limit of 128"),
        (sized((4 << 20) + 1), "limit of 4 MiB"),
    ];
    let good = [nested(128), sized(4 << 20)];
    assert_eq!(good[1].len(), 4 << 20);
    let lines = bad
        .iter()
        .flat_map(|(line, _)| [line.as_str(), r#"{"verb": "v", "target": "t"}"#])
        .chain(good.iter().map(String::as_str));
    let project = Project::new("[targets.t]");
    project.write(
        "in.jsonl",
        [lines.collect::<Vec<_>>().join("\n").as_bytes(), b"\n{\"verb\": \"caf\xe9\"}"].concat(),
    );

    let output = project.run("check in.jsonl --json");
    let complaints: Vec<_> = output
        .expect(
            2,
            &format!(
                "in.jsonl:{}: the text is neither UTF-8 nor UTF-16",
                2 * bad.len() + good.len() + 1
            ),
        )
        .stderr
        .lines()
        .collect();
    for (position, (_, cause)) in bad.iter().enumerate() {
        let place = format!("error: in.jsonl:{}: ", 2 * position + 1);
        assert!(
            complaints[position].starts_with(&place) && complaints[position].contains(cause),
            "{}",
            complaints[position]
        );
    }
    assert_eq!((complaints.len(), output.lines().len()), (bad.len() + 1, bad.len() + good.len()));
    project.assert_verifies_and_replays();
}

#[test]
fn an_error_in_a_long_action_names_the_line_of_its_key() {
    let text = "[\n  {\n    \"verb\": \"v\",\n    \"target\": \"t\",\n    \"report\": {\n      \"outcom\": 1\n    }\n  }\n]";
    Project::empty().feed("check -", text).expect(2, "standard input:6: unknown key `outcom`");
}

#[test]
fn no_action_is_never_a_pass() {
    let project = Project::empty();
    for text in ["", "\n\n", "[]", "\u{feff}"] {
        project.feed("check -", text).expect(2, "holds no action");
    }
    project.run("check missing.json").expect(2, "missing.json: No such file");
    project.run("check .").expect(2, "is a folder");
    project.feed("check -", [0; 1000]).expect(2, "neither UTF-8 nor UTF-16");
}

#[test]
fn damaged_input_never_panics_or_verifies_a_false_report() {
    let orders = Orders::start();
    let line = update(2, "shipped", "success").to_string().into_bytes();
    let mut rng = fastrand::Rng::with_seed(4);
    let mut batch = Vec::new();
    for _ in 0..400 {
        let mut damaged = line.clone();
        let at = rng.usize(..line.len());
        damaged
            .splice(at..(at + rng.usize(..4)).min(line.len()), rng.choice(*b"{}[]\",:\\\n\xff-e "));
        batch.extend(damaged.into_iter().chain([b'\n']));
    }
    let results = orders.project("").feed("check - --json", batch).lines();
    assert!(results.len() > 20 && results.iter().all(|result| result["verdict"] != "VERIFIED"));
}

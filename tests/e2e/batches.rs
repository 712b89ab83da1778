use crate::support::{MISMATCH, Orders, Project, VERIFIED, gap, update, with};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};

#[test]
fn a_later_line_on_the_same_record_supersedes() {
    let orders = Orders::start();
    let (paid, shipped) = (update(1, "paid", "success"), update(1, "shipped", "success"));
    let at = |action: &Value, hour| with(action.clone(), "at", format!("2026-01-05T{hour}:00:00Z"));
    let superseded = gap("superseded");
    for (batch, first_two) in [
        ([paid.clone(), shipped.clone()], [superseded.as_str(), VERIFIED]),
        ([shipped.clone(), paid.clone()], [VERIFIED, MISMATCH]),
        ([at(&shipped, 11), at(&paid, 10)], [VERIFIED, superseded.as_str()]),
        ([at(&paid, 11), at(&shipped, 10)], [MISMATCH, VERIFIED]),
        ([paid.clone(), paid.clone()], [MISMATCH, MISMATCH]),
        ([paid.clone(), update(2, "paid", "success")], [MISMATCH, VERIFIED]),
        ([paid.clone(), update(1, "lost", "refused")], [MISMATCH, "VERIFIED L1 NO_EFFECT"]),
    ] {
        let project = orders.project("");
        assert_eq!(project.check_all(&batch).gists(), first_two, "{batch:?}");
        project.run("replay --all").expect(0, "2 deeds");
    }
}

#[test]
fn the_later_line_may_be_far_ahead() {
    let orders = Orders::start();
    let filler = json!({"verb": "note", "target": "elsewhere", "rationale": "x".repeat(2000)});
    let batch = [
        vec![update(1, "paid", "success")],
        vec![filler; 300],
        vec![update(1, "shipped", "success")],
    ]
    .concat();
    let results = orders.project("").check_all(&batch).lines();
    assert!(results[0]["summary"].as_str().unwrap().contains("`line 302`"), "{}", results[0]);
    assert!(
        results.iter().zip(0..).all(|(result, index)| result["deed"] == index)
            && results.len() == 302
    );
}

#[test]
fn a_mismatch_outranks_bad_input_which_outranks_a_gap() {
    let orders = Orders::start();
    let project = orders.project("");
    let (good, false_one, bad) =
        (update(1, "shipped", "success"), update(2, "shipped", "success"), json!({"verb": "v"}));
    let unchecked = update(2, "shipped", "unknown");
    for (batch, status) in [
        (vec![good.clone(), good.clone()], 0),
        (vec![unchecked.clone(), good.clone()], 3),
        (vec![bad.clone(), unchecked.clone()], 2),
        (vec![false_one, bad, unchecked, good], 1),
    ] {
        assert_eq!(project.check_all(&batch).status, status, "{batch:?}");
    }
}

#[test]
fn each_line_is_answered_while_the_input_stays_open() {
    let orders = Orders::start();
    let project = orders.project("");
    let mut child = project.command("check - --json").spawn().unwrap();
    let (mut input, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (order, verdict) in [(1, "VERIFIED"), (2, "MISMATCH"), (1, "VERIFIED")] {
        writeln!(input, "{}", update(order, "shipped", "success")).unwrap();
        let answer: Value = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        assert_eq!(answer["verdict"], verdict);
        // An answer means that the deed is there for any other process.
        assert_eq!(
            project.run(&format!("log show {} --json", answer["deed"])).json()["id"],
            answer["id"]
        );
    }
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn an_id_gives_back_its_deed_and_refuses_other_content() {
    let orders = Orders::start();
    let project = orders.project("");
    let action = with(update(1, "shipped", "success"), "id", "ship-1");
    let first = project.check(&action);
    orders.set(1, "returned");
    let respelled = r#"{"report": {"outcome": "SUCCESS"}, "arguments": {"status": "shipped", "id": 1.0},
        "target": "orders", "verb": "update_order", "id": "ship-1", "actor": null}"#;
    assert_eq!(project.feed("check - --json", respelled).json(), first);
    project
        .check_all(&[with(action, "rationale", "Other.")])
        .expect(2, "the id `ship-1` is sealed as deed 0 with other content");
    assert_eq!((project.deeds().len(), orders.server.paths().len()), (1, 1));
}

#[test]
fn an_id_that_is_repeated_within_a_batch_is_sealed_once() {
    let project = Project::new("[targets.t]");
    let action = json!({"id": "a", "verb": "v", "target": "t", "report": {"outcome": "success"}});
    let output = project.check_all(&[action.clone(), action.clone(), with(action, "verb", "w")]);
    let results = output.expect(2, "standard input:3: the id `a`").lines();
    assert_eq!((results.len(), &results[0], &results[2]["line"]), (3, &results[1], &json!(3)));
    assert_eq!(project.deeds().len(), 1);
}

#[test]
fn a_retry_of_an_earlier_line_supersedes_nothing() {
    let orders = Orders::start();
    let retried = with(update(1, "shipped", "success"), "id", "k");
    let batch = [retried.clone(), update(1, "lost", "success"), retried];
    assert_eq!(orders.project("").check_all(&batch).gists(), [VERIFIED, MISMATCH, VERIFIED]);
}

#[test]
fn a_pipe_that_is_kept_open_gets_a_line_for_each_bad_line() {
    let orders = Orders::start();
    let project = orders.project("");
    let mut pipe = crate::support::Session::spawn(&mut project.command("check --json -"));
    let null_count =
        r#"{"verb": "a", "target": "orders", "claim": {"changes": {"t": {"update": null}}}}"#;
    for (number, (line, says)) in [
        ("nonsense", "expected an action"),
        (r#"{"verb": 1, "colour": 2}"#, "colour"),
        (r#"{"verb": "a", "#, "the line ends before the action does"),
        (null_count, "`claim.changes.t.update` is null"),
    ]
    .into_iter()
    .enumerate()
    {
        pipe.send(line);
        let answer = pipe.message();
        assert!(
            answer["error"].as_str().unwrap().contains(says) && answer["line"] == number + 1,
            "{answer}"
        );
    }
    pipe.send(update(1, "shipped", "success"));
    assert_eq!((pipe.message()["verdict"].as_str(), pipe.end()), (Some("VERIFIED"), 2));
}

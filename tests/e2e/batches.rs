use crate::support::{
    MISMATCH, Orders, Project, Reply, Server, VERIFIED, gap, orders_config, update, with,
};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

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

/// Odd orders are shipped, and even ones paid. It answers 503 to more than `capacity` requests at once.
/// Also returns the most that it has had.
fn slow_orders(capacity: usize) -> (Server, Arc<AtomicUsize>) {
    let (open, peak) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&peak);
    let server = Server::start(move |request, _| {
        let at_once = open.fetch_add(1, SeqCst) + 1;
        seen.fetch_max(at_once, SeqCst);
        let order: u64 = request.path.rsplit('/').next().unwrap().parse().unwrap();
        // Later requests often overtake earlier ones.
        std::thread::sleep(Duration::from_millis(150 - order % 3 * 50));
        open.fetch_sub(1, SeqCst);
        match at_once > capacity {
            true => Reply::new(503, ""),
            false => {
                Reply::new(200, json!({"status": if order % 2 == 1 { "shipped" } else { "paid" }}))
            }
        }
    });
    (server, peak)
}

#[test]
fn a_slow_target_is_read_for_several_lines_at_once_and_they_are_answered_in_order() {
    let (server, peak) = slow_orders(usize::MAX);
    let project = Project::new(&(orders_config(&server.url, "", "") + "\n[serve]\nworkers = 4\n"));
    let mut batch = Vec::from_iter(
        (0..30).map(|it| with(update(it, "shipped", "success"), "id", format!("a{it}"))),
    );
    // A retry, a bad line, and a write that explains what line 29 finds.
    batch.extend([batch[29].clone(), json!({"verb": "v"}), update(28, "paid", "success")]);
    let mut results = project.check_all(&batch).lines();
    assert_eq!((results.remove(31)["line"].clone(), &results[30]), (json!(32), &results[29]));
    for (order, result) in results.iter().enumerate().take(30) {
        let verdict = match order {
            28 => "UNVERIFIABLE",
            _ => ["MISMATCH", "VERIFIED"][order % 2],
        };
        assert_eq!((&result["deed"], &result["verdict"]), (&json!(order), &json!(verdict)));
    }
    assert!((2..=4).contains(&peak.load(SeqCst)), "{peak:?}");
    assert_eq!(server.paths().iter().filter(|it| *it == "/orders/29").count(), 1);
    project.run("replay --all").expect(0, "31 deeds");
}

#[test]
fn a_target_that_takes_one_request_at_a_time_loses_no_verdict() {
    let (server, peak) = slow_orders(1);
    let batch = Vec::from_iter((0..16).map(|it| update(2 * it + 1, "shipped", "success")));
    let gists = Project::new(&orders_config(&server.url, "", "")).check_all(&batch).gists();
    assert_eq!(gists, [VERIFIED; 16]);
    assert!(peak.load(SeqCst) > 1 && server.paths().len() < 32, "{:?}", server.paths());
}

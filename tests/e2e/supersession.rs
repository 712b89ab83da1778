//! When another action explains a difference, and when it does not.

use crate::support::{MISMATCH, Orders, VERIFIED, gap, gist, setting, update, with};
use attestor::{Action, Attempt, Attestor, Checked, Verdict};
use serde_json::{Value, json};
use std::time::Duration;

const UNCHANGED: &str = "MISMATCH L1 NO_EFFECT value_mismatch";

/// The pauses keep the clock from giving two steps the same time.
fn begin(attestor: &mut Attestor, id: &str, order: u64, status: &str) -> Attempt {
    std::thread::sleep(Duration::from_millis(2));
    let action = with(with(update(order, status, ""), "report", Value::Null), "id", id);
    attestor.begin(Action::parse(&action.to_string()).unwrap(), Duration::MAX).unwrap()
}

fn finish(attestor: &mut Attestor, attempt: Attempt, outcome: &str) -> Checked {
    std::thread::sleep(Duration::from_millis(2));
    attestor.finish(attempt, &json!({"outcome": outcome}).to_string()).unwrap()
}

#[test]
fn an_action_that_began_first_and_wrote_last_supersedes() {
    let orders = Orders::start();
    let project = orders.project("");
    let attestor = &mut project.open();
    let (first, second) = (begin(attestor, "1", 2, "packed"), begin(attestor, "2", 2, "shipped"));
    orders.set(2, "packed");
    assert_eq!(gist(&json!(finish(attestor, first, "success"))), VERIFIED);
    assert_eq!(gist(&json!(finish(attestor, second, "success"))), gap("superseded"));
    project.assert_verifies_and_replays();
}

#[test]
fn a_lie_is_pending_while_another_action_is_open_and_shows_once_that_wrote_nothing() {
    for outcome in ["failure", "refused", "success", "unknown"] {
        let orders = Orders::start();
        let project = orders.project("");
        let attestor = &mut project.open();
        let (lie, other) =
            (begin(attestor, "lie", 2, "shipped"), begin(attestor, "other", 2, "lost"));
        let first = finish(attestor, lie, "success");
        assert_eq!(
            (gist(&json!(first)), first.pending),
            (gap("other_action_open superseded"), true)
        );
        assert!(!attestor.amend("lie").unwrap().sealed);
        finish(attestor, other, outcome);
        // What comes after the read-back cannot explain it.
        let later = begin(attestor, "later", 2, "returned");
        orders.set(2, "returned");
        finish(attestor, later, "success");
        assert_eq!(gist(&json!(attestor.amend("lie").unwrap().checked)), UNCHANGED, "{outcome}");
        let shown = project.run("log show lie").stdout;
        assert!(!shown.contains("· pending"), "{shown}");
        project.assert_verifies_and_replays();
    }
}

#[test]
fn a_later_line_supersedes_only_if_it_could_have_written_what_was_found() {
    let orders = Orders::start();
    for (status, outcome, expected) in [
        ("lost", "failure", MISMATCH.to_owned()),
        ("lost", "unknown", MISMATCH.to_owned()),
        ("paid", "refused", MISMATCH.to_owned()),
        ("paid", "failure", gap("superseded")),
        ("paid", "success", gap("superseded")),
    ] {
        let [first, later] = [update(2, "shipped", "success"), update(2, status, outcome)];
        assert_eq!(
            orders.project("").check_all(&[first.clone(), later.clone()]).gists()[0],
            expected,
            "{later}"
        );
        let dated =
            [with(later, "at", "2026-01-05T11:00:00Z"), with(first, "at", "2026-01-05T10:00:00Z")];
        assert_eq!(orders.project("").check_all(&dated).gists()[1], expected, "{dated:?}");
        let project = orders.project("");
        assert_eq!(dated.map(|it| project.gist(&it))[1], expected, "{status} {outcome}");
    }
}

#[test]
fn an_action_that_only_shares_the_second_does_not_supersede() {
    let orders = Orders::start();
    let project = orders.project("");
    let at = |status, time: &str| {
        project.gist(&with(update(2, status, "success"), "at", format!("2026-01-05T10:00:{time}Z")))
    };
    assert_eq!(at("paid", "01.400"), VERIFIED);
    assert_eq!(at("shipped", "01"), MISMATCH);
    assert_eq!(at("packed", "00"), gap("superseded"));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    True,
    False,
    Failed,
    /// It is still open at the end, and may have written.
    Open {
        writes: bool,
    },
}

/// Each of a few actions begins, perhaps writes, and is judged, in a random order among the others.
fn overlap(attestor: &mut Attestor, orders: &Orders, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let order = 100 + seed;
    orders.set(order, "new");
    let draw = |rng: &mut fastrand::Rng| match rng.u32(..8) {
        0..3 => Kind::True,
        3..6 => Kind::False,
        6 => Kind::Failed,
        _ => Kind::Open { writes: rng.bool() },
    };
    let kinds: Vec<_> = (0..rng.usize(2..=4)).map(|_| draw(&mut rng)).collect();
    let writes = |number: usize| matches!(kinds[number], Kind::True | Kind::Open { writes: true });
    let id = |number: usize| format!("{seed}-{number}");
    let mut steps: Vec<_> = (0..kinds.len()).flat_map(|it| [it; 3]).collect();
    rng.shuffle(&mut steps);
    let mut attempts: Vec<_> = kinds.iter().map(|_| None).collect();
    for (position, &number) in steps.iter().enumerate() {
        match (steps[..position].iter().filter(|it| **it == number).count(), kinds[number]) {
            (0, _) => attempts[number] = Some(begin(attestor, &id(number), order, &id(number))),
            (1, _) if writes(number) => orders.set(order, &id(number)),
            (1, _) | (_, Kind::Open { .. }) => {}
            (_, kind) => {
                let outcome = if kind == Kind::Failed { "failure" } else { "success" };
                finish(attestor, attempts[number].take().unwrap(), outcome);
            }
        }
    }
    let has_open = attempts.iter().any(Option::is_some);
    for (number, kind) in
        kinds.iter().enumerate().filter(|(_, it)| !matches!(it, Kind::Open { .. }))
    {
        let last = attestor.amend(&id(number)).unwrap().checked;
        let context =
            format!("seed {seed}, action {number} of {kinds:?} in the order {steps:?}: {last:?}");
        let wrong = if *kind == Kind::False { Verdict::Verified } else { Verdict::Mismatch };
        assert_ne!(last.verdict, wrong, "{context}");
        assert!(has_open || !last.pending, "{context}");
        if *kind == Kind::False && last.verdict != Verdict::Mismatch && !last.pending {
            // Whichever is named, one that wrote must have overlapped it.
            let span = |number| {
                let is_own = |it: &usize| *it == number;
                steps.iter().position(is_own).unwrap()..steps.iter().rposition(is_own).unwrap()
            };
            let overlaps = |other| {
                span(other).start < span(number).end && span(number).start < span(other).end
            };
            assert!((0..kinds.len()).any(|it| writes(it) && overlaps(it)), "{context}");
            let named =
                (0..kinds.len()).find(|it| last.summary.contains(&format!("`{}`", id(*it))));
            assert!(writes(named.unwrap()), "{context}");
        }
    }
}

#[test]
fn no_verdict_on_overlapping_actions_is_false() {
    let orders = Orders::start();
    let project = orders.project("");
    let attestor = &mut project.open();
    for seed in 0..setting("ATTESTOR_PROPERTY_CASES").unwrap_or(150) {
        overlap(attestor, &orders, seed);
    }
    project.assert_verifies_and_replays();
}

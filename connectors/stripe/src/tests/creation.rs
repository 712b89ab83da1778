//! Failures, retries and late outcomes, mostly of refunds.

use super::*;

#[test]
fn a_failure_inside_a_success_is_a_failure_and_the_write_is_looked_for() {
    for output in [
        json!("Failed to create refund"),
        json!("\"Failed to create refund\""),
        json!({"error": {"type": "api_error"}}),
    ] {
        let call = refund_call(output);
        let earlier = [refund("re_0", json!({"created": NOW - 900}))];
        assert_eq!(judge(&call, &earlier, &earlier), format!("failure {ABSENT}"));
        assert_eq!(judge(&call, &[], &[refund("re_1", json!({}))]), format!("failure {NEW}"));
    }
    let read = call("list_customers", json!({}), json!("Failed to list customers"));
    assert_eq!(Stripe::interpret(&read).outcome, Some(Outcome::Failure));
}

#[test]
fn a_part_of_a_write_belies_a_failure_but_a_declined_payment_does_not() {
    let arguments = json!({"name": "Ann", "email": "a@b.example"});
    let failed = call("PostCustomers", arguments, json!("Failed to create customer"));
    for (name, expected) in [("Ann", NEW), ("Bo", "?record_not_located pending")] {
        let made = [record("customer", "cus_1", json!({"name": name, "email": null}))];
        assert_eq!(judge(&failed, &[], &made), format!("failure {expected}"));
    }
    let declined =
        record("payment_intent", "pi_2", json!({"amount": 5, "status": "requires_payment_method"}));
    let error = json!({"error": {"code": "card_declined", "payment_intent": declined}});
    let call = call("PostPaymentIntents", json!({"amount": 5, "confirm": true}), error);
    assert_eq!(judge(&call, &[], &[declined]), format!("failure {ABSENT}"));
}

#[test]
fn a_write_that_waits_for_approval_has_an_unknown_outcome() {
    let held = refund_call(json!("This needs approval. Send the user to the Dashboard."));
    assert_eq!(judge(&held, &[], &[]), format!("unknown {ABSENT}"));
    let done = refund_call(json!({"id": "re_1", "description": "after approval"}));
    assert_eq!(judge(&done, &[], &[]), ABSENT);
}

#[test]
fn the_new_record_is_named_in_any_shape_of_answer() {
    let made = json!({"id": "re_1", "object": "refund"});
    for (output, id) in [
        (made.clone(), Some("re_1")),
        (json!({"id": "req_1", "data": made}), Some("re_1")),
        (json!("Refunded pi_1 (re_1); no re_run is needed."), Some("re_1")),
        (json!("Made re_1 after re_2."), None),
        (json!({"id": "ch_1", "object": "charge"}), None),
        (json!({"id": "req_1"}), None),
    ] {
        let locator = Stripe::interpret(&refund_call(output.clone())).locators.pop();
        assert_eq!(locator, id.map(|id| format!("/v1/refunds/{id}")), "{output}");
    }
    assert_eq!(judge(&refund_call(json!("Done.")), &[], &[refund("re_1", json!({}))]), NEW);
}

#[test]
fn only_a_refund_that_succeeded_is_money() {
    for (status, expected) in [
        ("pending", PENDING),
        ("requires_action", PENDING),
        ("failed", "other value_mismatch !refund_failed"),
        ("canceled", DIFFERS),
        ("unheard_of", UNSURE),
    ] {
        let call = refund_call(json!({"id": "re_1", "status": "succeeded"}));
        assert_eq!(judge(&call, &[], &[refund("re_1", json!({"status": status}))]), expected);
    }
}

#[test]
fn payments_and_subscriptions_may_be_pending_too() {
    let processing = record("payment_intent", "pi_2", json!({"status": "processing"}));
    assert_eq!(judge_made("PostPaymentIntents", json!({"confirm": "true"}), &processing), PENDING);
    let unpaid = record("subscription", "sub_1", json!({"status": "incomplete"}));
    assert_eq!(judge_made("PostSubscriptions", json!({}), &unpaid), PENDING);
    let waiting = [changed(&unpaid, json!({"pending_update": {}, "items": whole(json!([]))}))];
    let arguments = json!({"subscription": "sub_1", "items": [{"price": "price_2"}]});
    assert_eq!(judge(&call("update_subscription", arguments, json!({})), &[], &waiting), PENDING);
}

#[test]
fn a_refund_with_no_amount_takes_what_was_left() {
    let call = call("PostRefunds", json!({"payment_intent": "pi_1"}), json!({"id": "re_1"}));
    let partly_captured = record("charge", "ch_1", json!({"amount": 1000, "amount_captured": 600}));
    let failed = refund("re_0", json!({"status": "failed"}));
    for (earlier, amount, expected) in [
        (vec![], 1000, NEW),
        (vec![], 300, DIFFERS),
        (vec![refund("re_0", json!({}))], 700, NEW),
        (vec![refund("re_0", json!({"created": NOW + 9}))], 700, DIFFERS),
        (vec![failed.clone()], 1000, NEW),
        (vec![failed], 700, UNSURE),
        (vec![partly_captured.clone()], 600, NEW),
        (vec![partly_captured, refund("re_0", json!({"amount": 400}))], 200, UNSURE),
    ] {
        let after = [earlier.clone(), vec![refund("re_1", json!({"amount": amount}))]].concat();
        assert_eq!(judge(&call, &earlier, &after), expected, "{after:?}");
    }
}

#[test]
fn a_replayed_answer_is_not_credited_unless_a_test_clock_dates_the_record() {
    let replayed = [refund("re_1", json!({"created": NOW - 5}))];
    let call = refund_call(json!({"id": "re_1"}));
    assert_eq!(judge(&call, &replayed, &replayed), "other record_preexisted");
    for (clock, expected) in [(json!(null), "other record_preexisted"), (json!("clock_1"), NEW)] {
        let old = record(
            "invoice",
            "in_1",
            json!({"customer": "cus_1", "created": 9, "test_clock": clock}),
        );
        assert_eq!(judge_made("PostInvoices", json!({"customer": "cus_1"}), &old), expected);
    }
}

#[test]
fn a_retried_refund_is_a_duplicate_on_whichever_page_the_first_is() {
    for (first, second, expected) in [
        (json!({}), json!({}), "new record_matches ?duplicate_effect"),
        (json!({"status": "pending"}), json!({}), "new record_matches ?duplicate_effect"),
        (json!({"status": "failed"}), json!({}), NEW),
        (json!({}), json!({"status": "failed"}), "other value_mismatch !refund_failed"),
        (json!({"amount": 301}), json!({}), NEW),
        (json!({"metadata": {"line": "2"}}), json!({}), NEW),
        (json!({"payment_intent": "pi_2"}), json!({}), NEW),
        (json!({"created": NOW - 900}), json!({}), NEW),
    ] {
        let mut before: Vec<_> =
            (3..8).map(|n| refund(&format!("re_{n}"), json!({"amount": n}))).collect();
        before.push(changed(&refund("re_1", json!({"created": NOW - 20})), first.clone()));
        let after = [vec![refund("re_2", second)], before.clone()].concat();
        assert_eq!(
            judge(&refund_call(json!({"id": "re_2"})), &before, &after),
            expected,
            "{first}"
        );
    }
}

#[test]
fn a_twin_is_a_violation_only_where_it_cannot_have_been_meant() {
    use attestor_sdk::{Order::*, OtherAction};
    let (violation, gap) =
        ("new record_matches !duplicate_effect", "new record_matches ?duplicate_effect");
    let other = |order, outcome, code: &str| OtherAction {
        id: "other".into(),
        verb: "stripe_api_write".into(),
        order,
        ended: NOW * 1000 - 5000,
        outcome,
        codes: vec![code.into()],
    };
    let (success, failure) = (Some(Outcome::Success), Some(Outcome::Failure));
    let (made, left_nothing) =
        (other(Earlier, success, "record_matches"), other(Earlier, failure, "failure_confirmed"));
    // How much later the twin was made, whether a before-look saw it, and the same calls in the ledger.
    for (row, (seconds, was_seen, history, expected)) in [
        (-5, Some(true), vec![made.clone()], gap),
        (-5, Some(true), vec![other(Earlier, failure, "changed_despite_failure")], violation),
        (
            -5,
            Some(true),
            vec![other(Earlier, Some(Outcome::Unknown), "attempt_abandoned")],
            violation,
        ),
        (-5, Some(true), vec![left_nothing.clone()], violation),
        (-5, Some(true), vec![left_nothing.clone(), made.clone()], gap),
        (-5, Some(true), vec![OtherAction { ended: 0, ..left_nothing }], gap),
        (-5, Some(true), vec![other(Overlapping, None, "")], violation),
        (-5, Some(false), vec![made], gap),
        (0, Some(false), vec![], violation),
        (1, Some(false), vec![], violation),
        (1, Some(false), vec![other(Later, success, "record_matches")], NEW),
        (0, None, vec![], gap),
        (1, None, vec![], NEW),
    ]
    .into_iter()
    .enumerate()
    {
        let both = [refund("re_2", json!({})), refund("re_1", json!({"created": NOW + seconds}))];
        for allows in [false, true] {
            let mut call = refund_call(json!({"id": "re_2"}));
            call.settings.rule =
                attestor_sdk::json::parse(&json!({"allow_repeats": allows}).to_string()).ok();
            call.action.at = Some(call.now);
            let before = was_seen.and_then(|seen| {
                let listed = if seen { &both[1..] } else { &[] };
                Stripe::look_before(&call, &mut Stand::new(|it: &Request| serve(listed, it)))
            });
            let mut host = Stand::new(|it: &Request| serve(&both, it));
            host.history.clone_from(&history);
            let expected = if allows && expected == gap { NEW } else { expected };
            assert_eq!(gist::<Stripe>(&call, before.as_deref(), &mut host), expected, "row {row}");
        }
    }
}

#[test]
fn a_persons_approval_is_no_unchecked_argument() {
    let mut call = call(
        "PostRefunds",
        json!({"payment_intent": "pi_1", "amount": 300}),
        json!({"id": "re_2"}),
    );
    let approved = changed(
        &call.action.arguments.parse().unwrap(),
        json!({"human_confirmation": {"approval_token": "t"}}),
    );
    call.arguments = attestor_sdk::json::parse(&approved.to_string()).unwrap();
    assert_eq!(judge(&call, &[], &[refund("re_2", json!({}))]), NEW);
}

#[test]
fn other_records_are_duplicates_only_where_a_second_does_harm() {
    let items = |quantity: u64| json!({"status": "active", "items": whole(json!([{"id": "si_1", "price": "price_1", "quantity": quantity}]))});
    let subscribe = json!({"customer": "cus_1", "items": [{"price": "price_1"}]});
    let paid = json!({"status": "succeeded"});
    // The arguments, and what the first and the second record hold beside them.
    #[rustfmt::skip]
    let cases = [
        ("PostCustomers", "customer", json!({"email": "a@b.example"}), json!({}), json!({}), true),
        ("PostCustomers", "customer", json!({"name": "Ann"}), json!({}), json!({}), false),
        ("PostProducts", "product", json!({"name": "Tea"}), json!({}), json!({}), false),
        ("PostInvoiceitems", "invoiceitem", json!({"customer": "cus_1", "price": "price_1"}), json!({"description": "Tea"}), json!({}), true),
        ("PostInvoiceitems", "invoiceitem", json!({"price": "price_1"}), json!({"quantity": 3}), json!({}), false),
        ("PostInvoiceitems", "invoiceitem", json!({"price": "price_1"}), json!({"invoice": "in_1"}), json!({}), false),
        ("PostPaymentIntents", "payment_intent", json!({"customer": "cus_1", "amount": 5, "confirm": true}), paid.clone(), paid, true),
        ("PostSubscriptions", "subscription", subscribe.clone(), items(1), items(1), true),
        ("PostSubscriptions", "subscription", subscribe, items(2), items(1), false),
    ];
    for (tool, object, arguments, first, second, is_duplicate) in cases {
        let [first, second] = [("a", first), ("b", second)]
            .map(|(id, beside)| changed(&record(object, id, arguments.clone()), beside));
        let (call, both) = (call(tool, arguments, second.clone()), [second, first]);
        let expected = if is_duplicate { "new record_matches ?duplicate_effect" } else { NEW };
        assert_eq!(judge(&call, &both[1..], &both), expected, "{tool}");
    }
}

#[test]
fn a_list_that_does_not_end_proves_nothing() {
    let mut call = refund_call(json!("Failed to create refund"));
    call.action.at = Some(call.now);
    for (page, gap) in [
        (json!({"data": [{"id": "re_0"}], "has_more": true}), "failure ?list_too_long"),
        (json!({"data": []}), "failure ?unreadable_reply"),
    ] {
        let reply = |it: &Request| {
            if it.path == "/v1/account" { serve(&[], it) } else { response(200, &page) }
        };
        assert_eq!(judge_replies(&call, reply), gap);
    }
}

#[test]
fn on_a_test_clock_the_ledger_tells_a_retrys_twin_from_an_old_one() {
    let customer = |id| {
        record("customer", id, json!({"email": "a@b.test", "created": 9, "test_clock": "clock_1"}))
    };
    let both = [customer("cus_1"), customer("cus_2")];
    let arguments = json!({"email": "a@b.test", "test_clock": "clock_1"});
    let call = call("PostCustomers", arguments, json!({"id": "cus_2"}));
    let before = Stripe::look_before(&call, &mut Stand::new(|it: &Request| serve(&both[..1], it)));
    for (outcome, code, seconds_ago, expected) in [
        (Outcome::Unknown, "record_matches", 9, " !duplicate_effect"),
        (Outcome::Failure, "changed_despite_failure", 9, " !duplicate_effect"),
        (Outcome::Unknown, "rate_limited", 9, " ?duplicate_effect"),
        (Outcome::Success, "record_matches", 9, " ?duplicate_effect"),
        (Outcome::Unknown, "record_matches", 900, ""),
    ] {
        let mut host = Stand::new(|it: &Request| serve(&both, it));
        host.history.push(attestor_sdk::OtherAction {
            id: "first".into(),
            verb: call.action.verb.clone(),
            outcome: Some(outcome),
            codes: vec![code.into()],
            order: attestor_sdk::Order::Earlier,
            ended: (NOW - seconds_ago) * 1000,
        });
        let found = gist::<Stripe>(&call, before.as_deref(), &mut host);
        assert_eq!(found, format!("{NEW}{expected}"), "{outcome:?} {code}");
    }
}

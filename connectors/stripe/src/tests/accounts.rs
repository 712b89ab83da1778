//! "Not found" counts only in the account and mode that the call went to.

use super::*;

fn create_coupon(more: Value) -> Call {
    let usual = json!({"stripe_api_operation_id": "PostCoupons", "parameters": {"id": "MAY"}});
    call("stripe_api_write", changed(&usual, more), json!({"id": "MAY"}))
}

#[test]
fn a_context_must_be_the_readers_whether_or_not_the_record_is_found() {
    let there = [record("coupon", "MAY", json!({}))];
    for (more, if_absent, if_there) in [
        (json!({"stripe_context": "acct_1", "livemode": false}), ABSENT, NEW),
        (json!({"stripe_context": "acct_9/acct_1", "livemode": false}), ABSENT, NEW),
        (json!({"stripe_context": "acct_1"}), "?absence_unproven", NEW),
        (json!({"livemode": false}), "?absence_unproven", NEW),
        (
            json!({"stripe_context": "acct_2", "livemode": false}),
            "?other_account",
            "?other_account",
        ),
        (json!({"stripe_context": "acct_1/acct_2"}), "?other_account", "?other_account"),
        (json!({"stripe_context": 1}), "?other_account", "?other_account"),
    ] {
        let call = create_coupon(more.clone());
        assert_eq!(
            [judge(&call, &[], &[]), judge(&call, &[], &there)],
            [if_absent, if_there],
            "{more}"
        );
    }
}

#[test]
fn a_reader_that_cannot_name_its_account_or_list_the_records_proves_no_absence() {
    let call = create_coupon(json!({"stripe_context": "acct_1", "livemode": false}));
    for (path, status, expected) in [
        ("/v1/account", 403, "?access_denied pending"),
        ("/v1/account", 404, "?other_account"),
        ("/v1/coupons", 404, "?absence_unproven"),
    ] {
        let reply = |it: &Request| {
            if it.path.starts_with(path) { response(status, "{}") } else { serve(&[], it) }
        };
        assert_eq!(judge_replies(&call, reply), expected);
    }
}

#[test]
fn with_no_context_the_account_is_shown_by_a_record_that_the_call_names_or_by_the_setting() {
    for (payment, expected) in [("pi_1", ABSENT), ("pi_elsewhere", "?absence_unproven")] {
        let call = call("create_refund", json!({"payment_intent": payment}), json!({"id": "re_1"}));
        assert_eq!(judge(&call, &[], &[]), expected);
    }
    let mut call = call("create_customer", json!({"name": "Ann"}), json!({"id": "cus_1"}));
    assert_eq!(judge(&call, &[], &[]), "?absence_unproven");
    assert_eq!(judge(&call, &[], &[record("customer", "cus_1", json!({"deleted": true}))]), ABSENT);
    for (account, expected) in [("acct_1", ABSENT), ("acct_2", "?other_account")] {
        call.settings.target =
            attestor_sdk::json::parse(&json!({"account": account}).to_string()).ok();
        assert!(Stripe::check_settings(&call.settings).is_ok());
        assert_eq!(judge(&call, &[], &[]), expected);
    }
}

#[test]
fn any_sign_of_live_mode_is_a_gap() {
    for call in [
        create_coupon(json!({"livemode": true})),
        create_coupon(json!({"livemode": "true", "stripe_context": "acct_1"})),
        refund_call(json!({"id": "re_1", "livemode": true})),
    ] {
        let never = |it: &Request| -> Response { panic!("{} was requested", it.path) };
        assert_eq!(Stripe::look_before(&call, &mut Stand::new(never)), None);
        assert_eq!(judge_replies(&call, never), "?live_mode");
    }
    let message =
        "No such coupon; a similar object exists in live mode, but a test mode key was used.";
    for (status, body) in [
        (404, json!({"error": {"message": message}})),
        (200, record("coupon", "MAY", json!({"livemode": true}))),
    ] {
        assert_eq!(
            judge_replies(&create_coupon(json!({})), |_| response(status, &body)),
            "?live_mode"
        );
    }
}

#[test]
fn a_chosen_id_counts_only_where_the_reader_is_shown_to_be_in_the_calls_account() {
    let named = |name| [record("coupon", "MAY", json!({"name": name}))];
    let parameters = json!({"coupon": "MAY", "name": "New"});
    let arguments =
        json!({"stripe_api_operation_id": "PostCouponsCoupon", "parameters": parameters});
    let mut call = call("stripe_api_write", arguments, json!({"id": "MAY"}));
    for (account, before, after, expected) in [
        (None, "New", "New", "?other_account"),
        (None, "Old", "Old", "?other_account"),
        (None, "Old", "New", NEW),
        (Some("acct_2"), "New", "New", "?other_account"),
        (Some("acct_1"), "Old", "Old", DIFFERS),
    ] {
        call.settings.target =
            account.map(|it: &str| attestor_sdk::json::Value::object([("account", it.into())]));
        assert_eq!(judge(&call, &named(before), &named(after)), expected, "{account:?} {before}");
    }
    let old = [record("coupon", "MAY", json!({"created": 9}))];
    assert_eq!(judge(&create_coupon(json!({})), &old, &old), "?other_account");
}

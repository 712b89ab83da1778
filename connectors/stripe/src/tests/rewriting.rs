//! Where what is stored differs from what was sent.

use super::*;

const SAME: &str = "intended record_matches";

#[test]
fn harmless_rewriting_is_forgiven_and_doubtful_rewriting_is_a_gap() {
    let customer = ("PostCustomersCustomer", "customer");
    let payment = ("PostPaymentIntentsIntent", "payment_intent");
    let item = ("PostInvoiceitemsInvoiceitem", "invoiceitem");
    let subscription = ("PostSubscriptionsSubscriptionExposedId", "subscription");
    let coupon = ("PostCouponsCoupon", "coupon");
    #[rustfmt::skip]
    let cases = [
        (payment, json!({"currency": "USD"}), json!({"currency": "usd"}), SAME),
        (payment, json!({"currency": "USD"}), json!({"currency": "eur"}), DIFFERS),
        (payment, json!({"amount": "500", "expand": ["customer"]}), json!({"amount": 500}), SAME),
        (payment, json!({"amount": 500, "currency": "jpy"}), json!({"amount": 50_000, "currency": "jpy"}), DIFFERS),
        (payment, json!({"amount": 500, "currency": "kwd"}), json!({"amount": 5000, "currency": "kwd"}), DIFFERS),
        (payment, json!({"customer": "cus_1"}), json!({"customer": {"id": "cus_1"}}), SAME),
        (payment, json!({"payment_method_types": ["link", "card"]}), json!({"payment_method_types": ["card", "link"]}), SAME),
        (payment, json!({"payment_method": "pm_card_visa"}), json!({"payment_method": "pm_1A"}), UNSURE),
        (payment, json!({"payment_method": "pm_1B"}), json!({"payment_method": "pm_1A"}), DIFFERS),
        (payment, json!({"statement_descriptor": "Shop"}), json!({"statement_descriptor": "SHOP"}), UNSURE),
        (customer, json!({"metadata": {"n": 5, "b": true}}), json!({"metadata": {"n": "5", "b": "true", "old": "x"}}), SAME),
        (customer, json!({"metadata": {"n": "5.0"}}), json!({"metadata": {"n": "5"}}), DIFFERS),
        (customer, json!({"metadata": {"currency": "USD"}}), json!({"metadata": {"currency": "usd"}}), DIFFERS),
        (customer, json!({"metadata": {"n": ""}}), json!({"metadata": {}}), SAME),
        (customer, json!({"metadata": {"n": ""}}), json!({"metadata": {"n": "5"}}), DIFFERS),
        (customer, json!({"metadata": {"n": false}}), json!({"metadata": {}}), DIFFERS),
        (customer, json!({"metadata": ""}), json!({"metadata": {"n": "5"}}), DIFFERS),
        (customer, json!({"metadata": {"n": "x".repeat(501)}}), json!({"metadata": {"n": "x".repeat(500)}}), DIFFERS),
        (customer, json!({"phone": "", "address": null}), json!({"phone": null, "address": null}), SAME),
        (customer, json!({"phone": ""}), json!({"phone": "1"}), UNSURE),
        (customer, json!({"email": "A@b.example"}), json!({"email": "a@b.example"}), DIFFERS),
        (customer, json!({"name": " Ann"}), json!({"name": "Ann"}), UNSURE),
        (customer, json!({"name": "Ann"}), json!({}), UNSURE),
        (item, json!({"price": "price_1"}), json!({"pricing": {"price_details": {"price": "price_1"}}}), SAME),
        (item, json!({"unit_amount_decimal": "1.50"}), json!({"unit_amount_decimal": "1.5"}), SAME),
        (item, json!({"discountable": "false"}), json!({"discountable": false}), SAME),
        (subscription, json!({"trial_end": "now"}), json!({"trial_end": NOW}), UNSURE),
        (subscription, json!({"trial_end": NOW}), json!({"trial_end": null}), DIFFERS),
        (coupon, json!({"percent_off": 33.333}), json!({"percent_off": 33.33}), UNSURE),
        (coupon, json!({"percent_off": 10, "currency": "USD"}), json!({"percent_off": 10.0, "currency": null}), SAME),
        (("finalize_invoice", "invoice"), json!({}), json!({"status": "paid", "total": 0}), SAME),
        (("update_dispute", "dispute"), json!({"submit": true}), json!({"status": "needs_response", "evidence_details": {"submission_count": 1}}), UNSURE),
        (("PostPaymentIntentsIntentCapture", "payment_intent"), json!({}), json!({"status": "succeeded", "amount": 9, "amount_received": 9}), SAME),
        (("PostPaymentIntentsIntentCapture", "payment_intent"), json!({}), json!({"status": "succeeded", "amount": 9, "amount_received": 5}), UNSURE),
    ];
    for ((tool, object), sent, stored, expected) in cases {
        let call = call(tool, changed(&sent, json!({"id": "x"})), json!({}));
        let held = [record(object, "x", stored.clone())];
        assert_eq!(judge(&call, &held, &held), expected, "{sent} as {stored}");
    }
}

#[test]
fn a_due_date_that_is_not_the_given_days_on_is_a_gap() {
    for due_date in [json!(NOW + 29 * 86_400), json!(null)] {
        let draft = record("invoice", "in_1", json!({"status": "draft", "due_date": due_date}));
        assert_eq!(judge_made("create_invoice", json!({"days_until_due": 30}), &draft), UNSURE);
    }
}

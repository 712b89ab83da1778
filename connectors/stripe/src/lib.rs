//! Reads back what the tools of Stripe's MCP servers write, in test mode.

mod account;
mod api;
mod discounts;
mod dispute;
mod fields;
mod invoice;
mod items;
mod output;
mod payment;
mod refund;
mod resources;
mod status;
#[cfg(test)]
mod tests;
mod tools;
mod write;

use account::Account;
use attestor_sdk::intent::{self, Patience};
use attestor_sdk::json::FieldError;
use attestor_sdk::{
    Call, Connector, Description, Gap, Host, Interpretation, Level, Observation, RefusedCredential,
    Settings,
};
use tools::Operation;
use write::Write;

pub struct Stripe;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Stripe);

const LIVE_KEY_PREFIXES: [&str; 4] = ["sk_live_", "rk_live_", "pk_live_", "sk_org_live_"];

const LIVE_KEY_REFUSAL: &str = "it is a live Stripe key, and only test mode is supported; \
    use a key that starts with rk_test_ or sk_test_";

const CODES: &[(&str, &str, &str)] = &[
    (
        "live_mode",
        "The call is in live mode, and only test mode is read.",
        "Look at the record in Stripe's Dashboard.",
    ),
    (
        "other_account",
        "The reader is not shown to be in the account that the call went to.",
        "Use a key of that account, or add `Stripe-Account` to the target's `headers`.",
    ),
    (
        "status_pending",
        "The record is there, but Stripe has not finished with it.",
        "Do not retry. Run `attestor amend` later.",
    ),
    (
        "refund_failed",
        "The refund was made, and then failed.",
        "The customer did not get the money. See the refund's `failure_reason`.",
    ),
];

impl Connector for Stripe {
    fn describe() -> Description {
        let refuse = |prefix: &str| RefusedCredential {
            prefix: prefix.to_owned(),
            message: LIVE_KEY_REFUSAL.to_owned(),
        };
        let description = Description {
            refused_credentials: LIVE_KEY_PREFIXES.map(refuse).into(),
            ..Description::new("stripe", env!("CARGO_PKG_VERSION"), Level::L1)
        };
        tools::verbs()
            .fold(description, |it, (verb, writes)| it.with_verb(verb, writes))
            .wanting(&["http", "wait"])
            .usually_at("https://api.stripe.com")
            .with_codes(intent::CODES)
            .with_codes(CODES)
    }

    fn check_settings(settings: &Settings) -> Result<(), FieldError> {
        patience(settings)?;
        account::configured(settings).map(drop)
    }

    fn interpret(call: &Call) -> Interpretation {
        let operation = Operation::of(call);
        Interpretation {
            outcome: output::hidden_outcome(call, operation.as_ref()),
            writes: operation.as_ref().map(|_| true),
            locators: Vec::from_iter(operation.and_then(|it| it.path())),
        }
    }

    fn look_before(call: &Call, host: &mut dyn Host) -> Option<String> {
        let write = prepare(call, host).ok()?;
        intent::look_before(&write, call, patience(&call.settings).ok()?, host)
    }

    fn observe(call: &Call, before: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let write = prepare(call, host)?;
        let mut observation =
            intent::observe(&write, call, before, patience(&call.settings)?, host)?;
        write.require_right_account(&observation, host)?;
        refund::weigh_failure(&write, call, &mut observation);
        Ok(observation)
    }
}

fn patience(settings: &Settings) -> Result<Patience, FieldError> {
    Patience::read(settings, &[account::SETTING])
}

fn prepare(call: &Call, host: &mut dyn Host) -> Result<Write, Gap> {
    account::require_test_mode(call)?;
    let operation = Operation::of(call).ok_or_else(|| intent::unknown_tool(call))?;
    Ok(Write::new(operation, Account::of(call, host)?, call))
}

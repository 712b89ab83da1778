//! Whether the reader is where the call went. Another account, sandbox or mode answers
//! "not found" just as the right one does.

use crate::api::Api;
use crate::tools::Operation;
use attestor_sdk::json::{FieldError, Value};
use attestor_sdk::read::encode;
use attestor_sdk::{Call, Gap, Host, Settings, shorten};

/// Names the account whose test mode the tools write to.
pub const SETTING: &str = "account";

/// Parameters whose ids belong to one account and mode. A product's may be chosen, or copied.
const ACCOUNT_BOUND: [(&str, &str); 5] = [
    ("payment_intent", "payment_intents"),
    ("charge", "charges"),
    ("customer", "customers"),
    ("invoice", "invoices"),
    ("subscription", "subscriptions"),
];

pub enum Account {
    /// The call names the reader's account, and test mode.
    Shared,
    Configured(String),
    Unknown,
}

impl Account {
    /// Fails unless the reader shares any `stripe_context`: even a record that it found would not
    /// be the call's.
    pub fn of(call: &Call, host: &mut dyn Host) -> Result<Self, Gap> {
        let configured = configured(&call.settings)?;
        let Some(context) = call.arguments.present("stripe_context") else {
            return Ok(configured.map_or(Self::Unknown, Self::Configured));
        };
        let context = context.as_str().map_or_else(|| context.to_string(), str::to_owned);
        // A platform's context for a connected account is a path that ends in that account.
        let account = context.rsplit('/').next().unwrap_or_default();
        require_reader_in(account, Api { now: call.now }, host)?;
        let is_test_mode = call.arguments.present("livemode").is_some()
            || configured.is_some_and(|it| it == account);
        Ok(if is_test_mode { Self::Shared } else { Self::Unknown })
    }

    pub fn is_shared(
        &self,
        operation: &Operation,
        api: Api,
        host: &mut dyn Host,
    ) -> Result<bool, Gap> {
        if let Self::Shared = self {
            return Ok(true);
        }
        for (parameter, collection) in ACCOUNT_BOUND {
            if let Some(id) = operation.argument(parameter).and_then(Value::as_str)
                && let Some(record) = api.get(host, &format!("/v1/{collection}/{}", encode(id)))?
                && record.text("id") == Some(id)
            {
                return Ok(true);
            }
        }
        match self {
            Self::Configured(account) => require_reader_in(account, api, host).map(|()| true),
            Self::Shared | Self::Unknown => Ok(false),
        }
    }
}

pub fn configured(settings: &Settings) -> Result<Option<String>, FieldError> {
    let (of_rule, of_target) = (settings.rule()?.text(SETTING)?, settings.target()?.text(SETTING)?);
    Ok(of_rule.or(of_target).map(str::to_owned))
}

pub fn require_test_mode(call: &Call) -> Result<(), Gap> {
    let is_test = |it: &Value| *it == Value::Bool(false) || it.as_str() == Some("false");
    if !call.arguments.present("livemode").is_none_or(is_test) {
        return Err(live_mode("The call is"));
    }
    match call.output.as_ref().and_then(|it| it.get("livemode")) {
        Some(Value::Bool(true)) => Err(live_mode("The tool's answer is")),
        _ => Ok(()),
    }
}

pub fn live_mode(what_is: &str) -> Gap {
    Gap::new("live_mode", format!("{what_is} in live mode, and only test mode is read."))
}

fn require_reader_in(account: &str, api: Api, host: &mut dyn Host) -> Result<(), Gap> {
    let own = api.get(host, "/v1/account")?;
    let reader = match own.as_ref().and_then(|it| it.text("id")) {
        Some(id) if id == account => return Ok(()),
        Some(id) => format!("the reader is in {}", shorten(id, 60)),
        None => "the reader's account is not known".to_owned(),
    };
    let message = format!("The call went to {}, and {reader}.", shorten(account, 60));
    Err(Gap::new("other_account", message))
}

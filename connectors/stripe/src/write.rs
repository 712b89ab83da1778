//! One operation, as the SDK reads it back.

use crate::account::Account;
use crate::api::{self, Api};
use crate::fields::{self, Leaf, Match};
use crate::resources::Type;
use crate::status::{self, Goal};
use crate::tools::{Act, Operation};
use crate::{discounts, dispute, invoice, items, output, payment, refund};
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::read::encode;
use attestor_sdk::{Call, Change, Gap, Host, Observation, shorten};

pub struct Write {
    pub operation: Operation,
    account: Account,
    api: Api,
    has_failed: bool,
}

impl Write {
    pub fn new(operation: Operation, account: Account, call: &Call) -> Self {
        let (api, has_failed) = (Api { now: call.now }, output::has_failed(call));
        Self { operation, account, api, has_failed }
    }

    /// An id that the caller gave a product or a coupon may be in use in several accounts. That its
    /// record changed with the call shows that this is the right one.
    pub fn require_right_account(
        &self,
        observation: &Observation,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let operation = &self.operation;
        let is_chosen = operation.resource.holds("id")
            && (operation.act != Act::Create || operation.argument("id").is_some());
        if !is_chosen
            || observation.read_back.is_none()
            || observation.change == Change::Changed
            || self.account.is_shared(operation, self.api, host)?
        {
            return Ok(());
        }
        let message = format!(
            "{} was read, but another account may have that id too. `with.account` says where the tool writes.",
            self.subject()
        );
        Err(Gap::new("other_account", message))
    }

    /// With a deleted customer's remains.
    fn fetch(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        let Some(path) = self.operation.path() else {
            return Ok(None);
        };
        let is_asked_for = |it: &Record| {
            Some(&it.id) == self.operation.id.as_ref()
                && it.value.text("object") == Some(self.operation.resource.object)
        };
        let another = || {
            let message = format!("GET {} gave something else.", shorten(&path, 200));
            Gap::new("unreadable_reply", message)
        };
        let value = self.api.get(host, &path)?;
        value.map(|it| api::record(it).filter(is_asked_for).ok_or_else(another)).transpose()
    }

    /// The parameters that the record stores as they were sent.
    fn leaves<'a>(&'a self, record: &'a Record) -> Vec<Leaf<'a>> {
        let Operation { resource, parameters, .. } = &self.operation;
        let stored = |name: &str| match record.value.get(name) {
            None if name == "price" => record.value.at(&["pricing", "price_details", "price"]),
            stored => stored,
        };
        let held = parameters.iter().filter(|(name, _)| resource.holds(name));
        held.flat_map(|(name, sent)| fields::leaves(name, sent, stored(name))).collect()
    }

    /// Whether the record has a mark that this call would not have given it.
    fn has_more_than_requested(&self, record: &Record) -> bool {
        let unasked =
            |name| record.value.get(name).filter(|_| self.operation.argument(name).is_none());
        let has = |name| unasked(name).is_some_and(|it| !fields::is_blank(it));
        // A price lends an invoice item its description.
        (has("description") && self.operation.argument("price").is_none())
            || has("metadata")
            || has("invoice")
            // An invoice inherits its customer's.
            || (has(discounts::NAME) && self.operation.resource.of != Type::Invoice)
            || unasked("quantity").and_then(Value::as_u64).is_some_and(|it| it != 1)
    }

    /// Compares what the record shows in another form, and names the parameter that this covers.
    fn compare_effect(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Option<&'static str> {
        let operation = &self.operation;
        match (operation.resource.of, operation.act) {
            (Type::Refund, Act::Create) if operation.argument("amount").is_none() => {
                refund::compare_with_remainder(record, comparison, self.api, host);
                None
            }
            (Type::Invoice, Act::Create) => {
                let days = operation.argument("days_until_due")?;
                invoice::compare_days_until_due(days, record, comparison);
                Some("days_until_due")
            }
            (Type::Dispute, Act::Update) => {
                dispute::compare_submission(operation, record, comparison);
                operation.flag("submit").map(|_| "submit")
            }
            (Type::PaymentIntent, Act::Create) => operation.flag("confirm").map(|_| "confirm"),
            (Type::PaymentIntent, Act::Capture) => {
                payment::compare_capture(operation, record, comparison);
                Some("amount_to_capture")
            }
            _ => None,
        }
    }
}

impl Intent for Write {
    fn kind(&self) -> Kind {
        match self.operation.act {
            Act::Create => Kind::Create,
            Act::Delete => Kind::Delete,
            _ => Kind::Update,
        }
    }

    fn subject(&self) -> String {
        let noun = self.operation.resource.noun;
        match &self.operation.id {
            Some(id) => format!("The {noun} {}", shorten(id, 60)),
            None => format!("The new {noun}"),
        }
    }

    fn locator(&self) -> Option<String> {
        self.operation.path()
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        Ok(self.fetch(host)?.filter(|it| it.value.get("deleted") != Some(&Value::Bool(true))))
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let operation = &self.operation;
        if operation.act == Act::Update && record.value.present("pending_update").is_some() {
            let message = format!("{} has an update that waits for a payment.", self.subject());
            comparison.gap(status::pending(message));
            return Ok(());
        }
        if let Some(goal) = Goal::of(operation) {
            goal.compare(&self.subject(), record, comparison);
        }
        self.leaves(record).iter().for_each(|it| it.report(comparison));
        items::compare(operation, record, comparison, self.api, host)?;
        // The record's other fields are still evidence.
        if let Err(gap) = discounts::compare(operation, record, comparison, self.api, host) {
            comparison.gap(gap);
        }
        let effect = self.compare_effect(record, comparison, host);

        let names = operation.parameters.keys().map(String::as_str);
        let held = names.filter(|it| operation.resource.holds(it));
        let listed = items::sent(operation).map(|(name, _)| name);
        let discounted = discounts::sent(operation).map(|_| discounts::NAME);
        let compared: Vec<_> = held.chain(listed).chain(discounted).chain(effect).collect();
        comparison.only(&Value::Object(operation.parameters.clone()), &compared);
        comparison.only(&Value::Object(operation.strays.clone()), &[]);
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        let resource = self.operation.resource;
        if resource.of == Type::Customer && self.fetch(host)?.is_some() {
            return Ok(true);
        }
        if !self.account.is_shared(&self.operation, self.api, host)? {
            return Ok(false);
        }
        // A path that the server does not have is "not found" too.
        let page = self.api.get(host, &format!("/v1/{}?limit=1", resource.collection))?;
        Ok(page.is_some_and(|it| it.present("data").is_some()))
    }

    fn recent(&self, since: i64, host: &mut dyn Host) -> Result<Option<Vec<Record>>, Gap> {
        let (operation, resource) = (&self.operation, self.operation.resource);
        let by_parent = resource.filters.iter().find_map(|name| {
            Some(format!("{name}={}&", encode(operation.argument(name)?.as_str()?)))
        });
        // A parent's list is not cut by date, which would hide the records of a test clock.
        let filter = by_parent.unwrap_or_else(|| match resource.of {
            Type::PaymentLink => "expand%5B%5D=data.line_items&".to_owned(),
            _ => format!("created%5Bgte%5D={}&", since.max(0) / 1000),
        });
        let unlisted = match resource.of {
            Type::Price if operation.flag("active") == Some(false) => "active=false&",
            Type::Subscription => "status=all&",
            _ => "",
        };
        let mut list = |filter| {
            self.api.list(host, &format!("/v1/{}?{filter}{unlisted}", resource.collection))
        };
        // A stand-in for Stripe may refuse the filter, and holds few records.
        let all = list(filter.as_str())
            .or_else(|gap| if gap.code == "unreadable_reply" { list("") } else { Err(gap) })?;
        Ok(Some(all.into_iter().filter_map(api::record).collect()))
    }

    fn resembles(&self, record: &Record) -> bool {
        let operation = &self.operation;
        if self.rules_out(record) || !items::resemble(operation, record) {
            return false;
        }
        let leaves = self.leaves(record);
        let any = |found| leaves.iter().any(|it| it.found == found);
        if self.has_failed {
            // Even a part of the write belies a failure.
            return !any(Match::Other) && (any(Match::Same) || !any(Match::Lost));
        }
        !(any(Match::Other) || any(Match::Lost) || self.has_more_than_requested(record))
            && (operation.resource.of != Type::Subscription
                || items::are_repeated(operation, record))
    }

    /// A declined payment or a failed refund is neither the write nor a duplicate of it.
    fn rules_out(&self, record: &Record) -> bool {
        Goal::of(&self.operation).is_some_and(|it| it.is_missed_by(record))
    }

    /// Only where a second record costs someone money, or splits a customer in two.
    fn minds_duplicates(&self) -> bool {
        let has = |name| self.operation.argument(name).is_some();
        match self.operation.resource.of {
            // With no amount, it takes what is left, and an earlier refund is not the same one.
            Type::Refund => has("amount"),
            Type::PaymentIntent => has("customer") && self.operation.flag("confirm") == Some(true),
            Type::InvoiceItem => has("price") || has("amount"),
            Type::Subscription => has("items"),
            Type::Customer => has("email"),
            _ => false,
        }
    }
}
